"""Layers that look tokens up in a vocabulary."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_lite.core import serialization, settings
from keras_lite.core.arguments import in_range, one_of, unsupported
from keras_lite.core.types import Shape
from keras_lite.hostdata import columns
from keras_lite.hostdata.text import as_bytes
from keras_lite.hostdata.textfiles import read_text
from keras_lite.layers.encoding import hashes
from keras_lite.layers.encoding.base import (
    MODES,
    HostLayer,
    batches,
    encode,
    encoded_shape,
    integers,
    is_whole,
    renamed,
)

_UNKNOWN = -2  # -1 is the id of a masked token, where the output has no place for one


class _NoVocabulary(RuntimeError, ValueError):
    """Keras raises the first type for a lookup layer, and the second for a FeatureSpace."""


class _NoSuchFile(FileNotFoundError, ValueError):
    """Keras raises the second type for a vocabulary file that is missing."""


class _Lookup(HostLayer):
    """Ids go to the mask token (in "int" mode only), the unknown buckets, then the vocabulary.

    Args:
        max_tokens: The most ids, with those of the mask and of unknown tokens. `adapt` keeps the
            most frequent tokens. `None` sets no limit.
        num_oov_indices: The number of ids that unknown ("out of vocabulary") tokens are spread
            over. With 0, such a token is an error.
        mask_token: The token that stands for padding. It gets id 0, and adds nothing to a vector.
        oov_token: What stands for unknown tokens in `get_vocabulary` and with `invert`.
        vocabulary: The tokens, or the path of a text file with one on each line. Without it, call
            `adapt`.
        idf_weights: For `"tf_idf"`, the weight of each token of `vocabulary`.
        invert: Whether to map ids to tokens instead.
        output_mode: `"int"` gives ids. `"one_hot"`, `"multi_hot"` and `"count"` give vectors, as in
            `CategoryEncoding`, and `"tf_idf"` multiplies each count by a weight that is higher for
            tokens that few rows hold.
        pad_to_max_tokens: Whether vectors have `max_tokens` entries even if there are fewer ids.
        sparse: Must be false, since outputs are ordinary arrays.
        salt: An integer or two, as the key of the hash that spreads unknown tokens.
    """

    _config_extra: tuple[str, ...] = ("oov_method",)
    _untracked = HostLayer._untracked | {"_tokens", "_table", "_counts", "_documents", "vocabulary"}
    _token_dtype: str
    encoding = "utf-8"

    def __init__(
        self,
        max_tokens: int | None,
        num_oov_indices: int,
        mask_token: Any,
        oov_token: Any,
        vocabulary: Any,
        idf_weights: Any,
        invert: bool,
        output_mode: str,
        sparse: bool,
        pad_to_max_tokens: bool,
        salt: Any,
        vocabulary_size: int | None = None,
        oov_method: str = "floormod",
        **kwargs: Any,
    ) -> None:
        unsupported("sparse outputs", sparse=sparse)
        kwargs.pop("has_input_vocabulary", None)  # written by Keras 2, and implied by the rest
        super().__init__(**kwargs)
        self.max_tokens = (
            max_tokens if max_tokens is None else in_range("max_tokens", max_tokens, 2)
        )
        self.num_oov_indices = in_range("num_oov_indices", num_oov_indices, 0, 2**24)
        output_mode = one_of("output_mode", renamed(output_mode), (*MODES, "tf_idf"))
        self.output_mode = output_mode
        self.oov_method = one_of("oov_method", oov_method, ("floormod", "farmhash"))
        self.mask_token, self.oov_token, self.invert = mask_token, oov_token, invert
        self.sparse, self.pad_to_max_tokens = sparse, pad_to_max_tokens
        self.salt = hashes.as_salt(salt)
        if invert and output_mode != "int":
            raise ValueError("`invert=True` turns ids into tokens; leave `output_mode` at 'int'.")
        if pad_to_max_tokens and max_tokens is None:
            raise ValueError("`pad_to_max_tokens=True` needs `max_tokens`.")
        self._first_oov = int(mask_token is not None and output_mode == "int")
        self._saved_size = vocabulary_size  # gives shapes until a file's assets are read
        self._tokens: list[Any] | None = None
        self._table: dict[Any, int] = {}
        self._idf: np.ndarray | None = None
        self.vocabulary = self._given_idf = None
        self.reset_state()
        is_path = isinstance(vocabulary, (str, os.PathLike))
        # A saved config must not make us open a file; its vocabulary is among its assets.
        if vocabulary is not None and not (is_path and serialization.active.reading):
            self.set_vocabulary(vocabulary, idf_weights)
            if not is_path:
                self.vocabulary = self._shown(self._keys(columns.to_numpy(vocabulary)))
                self._given_idf = None if idf_weights is None else np.ravel(idf_weights).tolist()
        elif idf_weights is not None and vocabulary is None:
            raise ValueError("`idf_weights` belong to a `vocabulary`; pass that too, or `adapt`.")
        self.built = True

    def _keys(self, values: np.ndarray) -> list[Any]:
        """The tokens in `values`, as the table holds them."""
        raise NotImplementedError

    def _shown(self, keys: Iterable[Any]) -> list[Any]:
        """The tokens as users see them."""
        return list(keys)

    def _parse(self, lines: list[str]) -> np.ndarray:
        """The tokens that the lines of a file spell."""
        raise NotImplementedError

    def _buckets(self, keys: list[Any]) -> np.ndarray:
        return hashes.hash_all(keys, self.salt) % self.num_oov_indices

    def _key(self, token: Any) -> Any:
        return None if token is None else self._keys(columns.to_numpy([token]))[0]

    def _specials(self) -> list[Any]:
        mask, oov = self._key(self.mask_token), self._key(self.oov_token)
        return [mask] * self._first_oov + [oov] * self.num_oov_indices

    # The vocabulary

    @property
    def idf_weights(self) -> Any:
        """The weights that the constructor got, or else that of each id, once they are known."""
        return self._idf if self._given_idf is None else self._given_idf

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """The tokens, in the order of their ids."""
        specials = self._specials() if include_special_tokens else []
        return self._shown(specials + (self._tokens or []))

    def vocabulary_size(self) -> int:
        """The number of ids, with those of the mask and of unknown tokens."""
        if self._tokens is None and self._saved_size:
            return self._saved_size
        return self._first_oov + self.num_oov_indices + len(self._tokens or ())

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Take the tokens from a sequence, or from a text file with one on each line."""
        if (idf_weights is None) == (self.output_mode == "tf_idf"):
            raise ValueError("Pass `idf_weights` if, and only if, `output_mode` is 'tf_idf'.")
        source = "The vocabulary"
        if isinstance(vocabulary, (str, os.PathLike)):
            source, vocabulary = os.fspath(vocabulary), self._read(os.fspath(vocabulary))
        elif not hasattr(vocabulary, "shape"):
            vocabulary = list(vocabulary)
        keys = self._keys(columns.to_numpy(vocabulary))
        if not keys:
            raise ValueError(f"{source} is empty; give it at least one token.")
        weights = None if idf_weights is None else np.asarray(idf_weights, "float32")
        if weights is not None and weights.shape != (len(keys),):
            raise ValueError(f"{source} has {len(keys)} tokens but {weights.size} `idf_weights`.")
        self._install(keys, source)
        self._set_idf(weights)

    def _read(self, path: str) -> np.ndarray:
        if not os.path.exists(path):
            raise _NoSuchFile(f"There is no vocabulary file {path}; fix the path or pass a list.")
        lines = read_text(path, self.encoding).rstrip("\n").split("\n")
        for number, line in enumerate(lines, 1):
            # A first line may be the empty mask token, and a lone space is a character.
            if (not line and number > 1) or (len(line) > 1 and line.strip(" \t") != line):
                raise ValueError(
                    f"Line {number} of {path} is {line!r}; remove blank lines and the spaces "
                    "around tokens, or pass the vocabulary as a list."
                )
        try:
            return self._parse(lines if lines != [""] else [])
        except ValueError as error:
            raise ValueError(f"{path} must hold one integer on each line: {error}") from None

    def _install(self, keys: list[Any], source: str) -> None:
        specials, mask = self._specials(), self._key(self.mask_token)
        keys = keys[len(specials) :] if keys[: len(specials)] == specials else keys
        table = dict(zip(keys, itertools.count(len(specials))))
        if len(table) < len(keys):
            repeated = self._shown(key for key, n in Counter(keys).items() if n > 1)
            raise ValueError(f"{source} repeats the tokens {repeated[:5]}; list each one once.")
        if mask in table:
            raise ValueError(
                f"{source} holds the mask token {self.mask_token!r} out of place; leave it out, or "
                f"begin with exactly {self._shown(specials)}."
            )
        if self.max_tokens and len(specials) + len(keys) > self.max_tokens:
            raise ValueError(
                f"{source} needs {len(specials) + len(keys)} ids with the special tokens; raise "
                f"`max_tokens` from {self.max_tokens}."
            )
        if mask is not None:
            table[mask] = self._first_oov - 1
        self._tokens, self._table = keys, table
        self.vocabulary = self._given_idf = None

    def _set_idf(self, weights: np.ndarray | None) -> None:
        if weights is not None:  # unknown tokens weigh as much as the average known one
            missing, mean = (
                self.vocabulary_size() - len(weights),
                weights.sum() / max(len(weights), 1),
            )
            weights = np.concatenate([np.full(missing, mean), weights])
            self._idf = np.pad(weights, (0, self._depth() - len(weights))).astype("float32")

    # Adapting

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Learn the vocabulary from an array or a dataset, most frequent tokens first."""
        self.reset_state()
        for batch in batches(data, steps=steps):
            # Each entry of a vector is a document, but a dataset's vector is one.
            is_vector = is_whole(data) and batch.ndim == 1 and not columns.is_ragged(batch)
            self.update_state(batch[:, None] if is_vector else batch)
        self.finalize_state()

    def reset_state(self) -> None:
        """Forget the counts of `update_state`."""
        self._counts: Counter[Any] = Counter()
        self._documents: Counter[Any] = Counter()
        self._document_count = 0

    def update_state(self, data: Any) -> None:
        """Count the tokens of one batch."""
        values = columns.to_numpy(data)
        ragged = columns.is_ragged(values)
        by_row = ragged or (values.ndim > 1 and self.output_mode == "tf_idf")
        self._count([self._keys(row) for row in (values if by_row else [values])])

    def _count(self, documents: Sequence[list[Any]]) -> None:
        self._counts.update(itertools.chain.from_iterable(documents))
        if self.output_mode == "tf_idf":
            self._documents.update(itertools.chain.from_iterable(map(set, documents)))
            self._document_count += len(documents)

    def finalize_state(self) -> None:
        """Make the vocabulary from the counts."""
        for token in (self.mask_token, self.oov_token):
            del self._counts[self._key(token)]
        keys = sorted(self._counts, reverse=True)
        keys.sort(key=self._counts.__getitem__, reverse=True)
        keys = keys[: self.max_tokens and max(self.max_tokens - len(self._specials()), 0)]
        self._install(keys, "The data")
        if self.output_mode == "tf_idf":
            found_in = np.array([self._documents[key] for key in keys])
            self._set_idf(np.log1p(self._document_count / (1 + found_in)))
        self.reset_state()

    # Calling

    def _depth(self) -> int:
        if self.pad_to_max_tokens and self.max_tokens:
            return self.max_tokens
        if self.output_mode != "int" and not self._saved_size:
            self._require_vocabulary()
        return self.vocabulary_size()

    def _require_vocabulary(self) -> None:
        if self._tokens is None:
            raise _NoVocabulary("This layer has no vocabulary; call `adapt` or `set_vocabulary`.")

    def _output(self, shape: Shape) -> tuple[Shape, str]:
        dtype = "int64" if self.output_mode == "int" else settings.floatx()
        shape = encoded_shape(shape, self.output_mode, self._depth())
        return shape, self._token_dtype if self.invert else dtype

    def _ids(self, keys: list[Any]) -> np.ndarray:
        self._require_vocabulary()
        default = self._first_oov if self.num_oov_indices == 1 else _UNKNOWN
        ids = np.fromiter(map(self._table.get, keys, itertools.repeat(default)), "int64", len(keys))
        if default == _UNKNOWN and (positions := np.flatnonzero(ids == _UNKNOWN)).size:
            unknown = [keys[i] for i in positions]
            if not self.num_oov_indices:
                raise ValueError(
                    f"Layer '{self.name}' does not know {self._shown(unknown[:5])}; add them to "
                    "the vocabulary, or set `num_oov_indices=1`."
                )
            ids[positions] = self._buckets(unknown) + self._first_oov
        return ids

    def _encode(self, ids: np.ndarray) -> np.ndarray:
        weights = 1 if self._idf is None else self._idf[ids]
        return encode(ids, self.output_mode, self._depth(), settings.floatx(), weights)

    def call(self, inputs: np.ndarray) -> np.ndarray:
        if not self.invert:
            return self._encode(self._ids(self._keys(inputs)).reshape(inputs.shape))
        self._require_vocabulary()
        specials, tokens = self._specials(), self._tokens or []
        first, unknown = len(specials), self._key(self.oov_token)
        keys = [
            unknown
            if not 0 <= i < first + len(tokens)
            else specials[i]
            if i < first
            else tokens[i - first]
            for i in integers(inputs, f"Layer '{self.name}'").ravel().tolist()
        ]
        dtype = object if self._token_dtype == "string" else self._token_dtype
        return np.array(self._shown(keys), dtype).reshape(inputs.shape)

    # Files

    def _stored(self) -> dict[str, Any]:
        """The config entries for the vocabulary, which is None if an asset holds it instead."""
        vocabulary, weights = self.vocabulary, self._given_idf
        writing = serialization.active.writing
        # A clone has no assets, and a file of lines cannot hold every token.
        if (
            vocabulary is None
            and self._tokens
            and (writing and writing.in_memory or self._breaks())
        ):
            vocabulary = self.get_vocabulary()
            weights = None if self._idf is None else self._idf[: len(vocabulary)].tolist()
        size = self._saved_size if self._tokens is None else self.vocabulary_size()
        return {"vocabulary": vocabulary, "idf_weights": weights, "vocabulary_size": size}

    def _breaks(self) -> bool:
        return any(text.splitlines() != [text] for text in map(str, self.get_vocabulary(False)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._stored()}

    def save_assets(self, dir_path: str) -> None:
        """Write the vocabulary, unless the config holds it."""
        if self._stored()["vocabulary"] is None:
            text = "\n".join(map(str, self.get_vocabulary()))
            Path(dir_path, "vocabulary.txt").write_bytes(text.encode())

    def load_assets(self, dir_path: str | None) -> None:
        """Read what `save_assets` wrote."""
        if self.vocabulary is not None:
            return
        if not dir_path or not (path := Path(dir_path, "vocabulary.txt")).is_file():
            raise ValueError(
                f"The file lacks the vocabulary of layer '{self.name}'; save it again."
            )
        text = path.read_bytes().decode()
        # Keras on Windows ends the lines with CRLF.
        lines = text.split("\r\n" if text.count("\r\n") == text.count("\n") else "\n")
        if not lines[-1] and len(lines) != self._saved_size:
            lines.pop()  # the end of the last line, and no token
        keys = self._keys(self._parse(lines))
        if self._saved_size not in (None, len(keys)):
            raise ValueError(
                f"The stored vocabulary of layer '{self.name}' has {len(keys)} tokens instead of "
                f"{self._saved_size}, so its ids would be wrong; adapt and save it again."
            )
        if self._saved_size or keys != self._specials():
            self._install(keys, "The stored vocabulary")

    def save_own_variables(self, store: Any) -> None:
        if self._idf is not None:
            store["idf_weights"] = self._idf

    def load_own_variables(self, store: Any) -> None:
        if self.output_mode == "tf_idf" and self._saved_size or self._idf is not None:
            self._idf = np.array(store["idf_weights"], "float32")


class StringLookup(_Lookup):
    """Maps strings to ids or to vectors, through a vocabulary that is given or learned by `adapt`.

    Each string is one token; `TextVectorization` splits text. The first id goes to the mask token
    if there is one, the next to unknown strings, and the rest to the vocabulary. The ids have the
    input's shape.

    Args:
        encoding: That of inputs that are bytes, and of a vocabulary file.

    >>> layer = layers.StringLookup(vocabulary=["red", "green"])
    >>> print(layer(["green", "red", "purple"]))
    [2 1 0]
    """

    _token_dtype = "string"

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: str | None = None,
        oov_token: str = "[UNK]",
        vocabulary: Any = None,
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        pad_to_max_tokens: bool = False,
        sparse: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        salt: Any = None,
        **kwargs: Any,
    ) -> None:
        self.encoding = encoding
        super().__init__(
            max_tokens,
            num_oov_indices,
            mask_token,
            oov_token,
            vocabulary,
            idf_weights,
            invert,
            output_mode,
            sparse,
            pad_to_max_tokens,
            salt,
            name=name,
            **kwargs,
        )

    def _keys(self, values: np.ndarray) -> list[bytes]:
        return as_bytes(values, f"Layer '{self.name}'", self.encoding)

    def _shown(self, keys: Iterable[bytes]) -> list[str]:
        return [key if key is None else key.decode(self.encoding) for key in keys]

    def _parse(self, lines: list[str]) -> np.ndarray:
        return np.array(lines, object)

    def _longest(self) -> int:
        return max(len(token.encode()) for token in [self.oov_token, *self.get_vocabulary(), " "])


class IntegerLookup(_Lookup):
    """Maps arbitrary integers to ids or to vectors, through a given or adapted vocabulary.

    It turns scattered codes, such as product numbers, into the small ids that `Embedding` needs.
    They are ordered as in `StringLookup`.

    Args:
        vocabulary_dtype: `"int64"` or `"int32"`. It is only recorded: tokens are held as 64 bits.
        oov_method: How unknown values are spread over their ids: by their remainder (`"floormod"`),
            or by a hash (`"farmhash"`), which `salt` needs.

    >>> print(layers.IntegerLookup(vocabulary=[404, 200])(np.array([200, 404, 500])))
    [2 1 0]
    """

    _token_dtype = "int64"

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: int | None = None,
        oov_token: int = -1,
        vocabulary: Any = None,
        vocabulary_dtype: str = "int64",
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        sparse: bool = False,
        pad_to_max_tokens: bool = False,
        oov_method: str = "floormod",
        salt: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.vocabulary_dtype = one_of("vocabulary_dtype", vocabulary_dtype, ("int64", "int32"))
        if salt is not None and oov_method != "farmhash":
            raise ValueError("`salt` changes a hash, so it needs oov_method='farmhash'.")
        super().__init__(
            max_tokens,
            num_oov_indices,
            mask_token,
            oov_token,
            vocabulary,
            idf_weights,
            invert,
            output_mode,
            sparse,
            pad_to_max_tokens,
            salt,
            oov_method=oov_method,
            name=name,
            **kwargs,
        )

    def _keys(self, values: np.ndarray) -> list[int]:
        return integers(values, f"Layer '{self.name}'").ravel().tolist()

    def _parse(self, lines: list[str]) -> np.ndarray:
        return np.array([int(line) for line in lines], "int64")

    def _buckets(self, keys: list[int]) -> np.ndarray:
        if self.oov_method == "floormod":
            return np.array(keys) % self.num_oov_indices
        return super()._buckets([b"%d" % key for key in keys])
