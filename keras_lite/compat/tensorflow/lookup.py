"""`tf.lookup`: tables that never change, read on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from keras_lite.compat.arrays import as_tensor, for_user
from keras_lite.compat.tensorflow._op import as_dtype, convert, defined, known, static
from keras_lite.compat.tensorflow._packed import holds_text, on_host
from keras_lite.compat.tensorflow._text import as_bytes, as_str, each
from keras_lite.compat.tensorflow.strings import number, to_hash_bucket_fast
from keras_lite.core.arguments import positive_int
from keras_lite.hostdata.textfiles import read_text


class KeyValueTensorInitializer:
    """The keys of a table, and the value of each."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: Any = None,
    ) -> None:
        self._keys, self._values = known(convert(keys, key_dtype), convert(values, value_dtype))
        if self._keys.ndim != 1 or self._keys.shape != self._values.shape:
            raise ValueError(
                f"`keys` and `values` have shapes {self._keys.shape} and {self._values.shape}; "
                "give two lists of one length."
            )


class TextFileIndex:
    """What `TextFileInitializer` can take from a line, besides a numbered column."""

    WHOLE_LINE, LINE_NUMBER = -2, -1


class TextFileInitializer(KeyValueTensorInitializer):
    """A key and a value from each of a file's first `vocab_size` lines."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Any = None,
        value_index_offset: int = 0,
    ) -> None:
        lines = read_text(filename).removesuffix("\n").split("\n")[:vocab_size]
        if "" in lines or len(lines) < (vocab_size or 0):
            raise ValueError(f"{filename} has a blank line, or under `vocab_size` lines; mend it.")

        def column(index: int, dtype: Any) -> Any:
            if index == TextFileIndex.LINE_NUMBER:
                return np.arange(len(lines)) + value_index_offset
            texts = lines if index < 0 else [line.split(delimiter)[index] for line in lines]
            return texts if dtype == "string" else [number(text, dtype.dtype) for text in texts]

        keys, values = map(
            column, (key_index, value_index), map(as_dtype, (key_dtype, value_dtype))
        )
        super().__init__(keys, values, key_dtype, value_dtype)


class StaticHashTable:
    """Gives each key its value, and an unknown one `default_value`."""

    def __init__(
        self, initializer: KeyValueTensorInitializer, default_value: Any, name: Any = None
    ) -> None:
        keys, self._values = initializer._keys, initializer._values
        self.key_dtype, self.value_dtype = as_dtype(keys.dtype), as_dtype(self._values.dtype)
        self.default_value = static(default_value)
        self._key = as_str if self.key_dtype == "string" else int
        self._table: dict[Any, Any] = {}
        for key, value in zip(map(self._key, keys), self._values.tolist()):
            if self._table.setdefault(key, value) != value:
                raise ValueError(f"The key {key!r} has two values; keep one of them.")

    def lookup(self, keys: Any, name: Any = None) -> Any:
        """The value of each key."""
        if holds_text(keys):
            return on_host(self.lookup, {"keys": keys})
        (keys,) = known(convert(keys))
        if keys.size and keys.dtype.kind not in ("O" if self.key_dtype == "string" else "iu"):
            raise TypeError(f"The table has {self.key_dtype} keys, not {keys.dtype}; convert them.")
        return as_tensor(each(self._value, keys, dtype=self._values.dtype)[()])

    __getitem__ = lookup

    def _value(self, key: Any) -> Any:
        return self._table.get(self._key(key), self.default_value)

    def size(self, name: Any = None) -> Any:
        """The number of keys."""
        return as_tensor(np.int64(len(self._table)))

    def export(self, name: Any = None) -> Any:
        """All keys, and their values."""
        keys = np.array(list(self._table), self.key_dtype.dtype)
        return for_user((keys, np.array(list(self._table.values()), self._values.dtype)))


class StaticVocabularyTable(StaticHashTable):
    """Hashes an unknown key to one of `num_oov_buckets` ids that follow the vocabulary."""

    def __init__(
        self, initializer: KeyValueTensorInitializer, num_oov_buckets: int, name: Any = None
    ) -> None:
        super().__init__(initializer, -1)
        self._buckets = positive_int("num_oov_buckets", static(num_oov_buckets))

    def _value(self, key: Any) -> Any:
        if (key := self._key(key)) in self._table:
            return self._table[key]
        return len(self._table) + int(to_hash_bucket_fast(as_bytes(str(key)), self._buckets))

    def size(self, name: Any = None) -> Any:
        """The number of ids."""
        return super().size() + self._buckets


__all__ = defined(globals())
