"""From raw text to token ids or bags of words."""

from __future__ import annotations

import itertools
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_lite.core.arguments import one_of, positive_int, unsupported
from keras_lite.core.types import Config, Shape
from keras_lite.hostdata import columns
from keras_lite.hostdata.text import as_bytes
from keras_lite.layers.encoding.base import HostLayer, batches, renamed
from keras_lite.layers.encoding.lookup import StringLookup
from keras_lite.layers.encoding.word_table import WordTable

# As in Keras, letters, punctuation and spaces are those of ASCII, so bytes do the work.
_LOWER, _PUNCTUATION = bytes(range(256)).lower(), string.punctuation.encode()
_STANDARDS = {
    "lower_and_strip_punctuation": (_LOWER, _PUNCTUATION),
    "lower": (_LOWER, b""),
    "strip_punctuation": (None, _PUNCTUATION),
    None: None,
}


class TextVectorization(HostLayer):
    """Turns text into numbers: cleans and splits strings, and looks the tokens up.

    Give it a `vocabulary`, or let `adapt` learn one from your texts. It takes one string for each
    row, as `(batch,)` or `(batch, 1)`. In `"int"` mode it gives `(batch, tokens)`, where id 0 is
    padding and id 1 is any unknown token.

    Args:
        max_tokens: The most ids, with those of padding and of unknown tokens. `adapt` keeps the
            most frequent tokens. `None` sets no limit.
        standardize: `"lower_and_strip_punctuation"`, `"lower"` or `"strip_punctuation"`, which
            change only ASCII characters; `None`; or a function that maps a flat NumPy array of
            strings to as many strings.
        split: `"whitespace"`, `"character"`, `None` if the input holds tokens already, or a
            function that maps such an array to a list of tokens for each string.
        ngrams: Makes tokens of runs of words. An integer takes runs of 1 up to so many, and a tuple
            lists the lengths.
        output_mode: `"int"` for ids, `"one_hot"` for a vector for each token, or `"multi_hot"`,
            `"count"` or `"tf_idf"` for one vector for each text, as in `StringLookup`.
        output_sequence_length: In `"int"` mode, each row is cut or padded to this length. `None`
            pads to the longest row of the batch.
        pad_to_max_tokens, vocabulary, idf_weights, encoding: As in `StringLookup`.
        sparse, ragged: Must be false, since outputs are ordinary arrays.

    >>> layer = layers.TextVectorization(output_sequence_length=4)
    >>> layer.adapt(["The cat sat.", "The cat!", "the"])
    >>> layer.get_vocabulary()
    ['', '[UNK]', 'the', 'cat', 'sat']
    >>> print(layer(["The dog sat"]))
    [[2 1 4 0]]
    """

    _config_omit = ("vocabulary", "idf_weights")
    _untracked = HostLayer._untracked | {"_words"}
    _words: WordTable | None = None

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: str | Callable[..., Any] | None = "lower_and_strip_punctuation",
        split: str | Callable[..., Any] | None = "whitespace",
        ngrams: int | tuple[int, ...] | None = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        unsupported("ragged outputs", ragged=ragged)
        size = kwargs.pop("vocabulary_size", None)
        super().__init__(name=name, **kwargs)
        if not callable(standardize):
            one_of("standardize", standardize, _STANDARDS)
        if not callable(split):
            one_of("split", split, ("whitespace", "character", None))
        if output_sequence_length is not None:
            positive_int("output_sequence_length", output_sequence_length)
            if output_mode != "int":
                raise ValueError("`output_sequence_length` is for output_mode='int'; remove it.")
        widths = range(1, positive_int("ngrams", ngrams) + 1) if isinstance(ngrams, int) else ngrams
        self._widths = [positive_int("ngrams", width, 2**10) for width in widths or ()]
        self.max_tokens, self.standardize, self.split = max_tokens, standardize, split
        self.ngrams, self.output_mode, self.encoding = ngrams, renamed(output_mode), encoding
        self.output_sequence_length = output_sequence_length
        self.pad_to_max_tokens, self.sparse, self.ragged = pad_to_max_tokens, sparse, ragged
        self._lookup_layer = StringLookup(
            max_tokens,
            mask_token="",
            vocabulary=vocabulary,
            idf_weights=idf_weights,
            output_mode=output_mode,
            pad_to_max_tokens=pad_to_max_tokens,
            sparse=sparse,
            encoding=encoding,
            vocabulary_size=size,
        )
        self.built = True

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:
        """Learn the vocabulary from strings or a dataset of them, most frequent tokens first."""
        self.reset_state()
        for batch in batches(data, batch_size or (None if steps else 256), steps):
            self.update_state(batch)
        self.finalize_state()

    def reset_state(self) -> None:
        """Forget the counts of `update_state`."""
        self._lookup_layer.reset_state()

    def update_state(self, data: Any) -> None:
        """Count the tokens of one batch."""
        self._lookup_layer._count(self._tokenize(columns.to_numpy(data)))

    def finalize_state(self) -> None:
        """Make the vocabulary from the counts."""
        self._lookup_layer.finalize_state()

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str]:
        """The tokens, in the order of their ids."""
        return self._lookup_layer.get_vocabulary(include_special_tokens)

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Take the tokens from a sequence, or from a text file with one on each line."""
        self._lookup_layer.set_vocabulary(vocabulary, idf_weights)

    def vocabulary_size(self) -> int:
        """The number of ids, with those of padding and of unknown tokens."""
        return self._lookup_layer.vocabulary_size()

    def _rows(self, shape: Shape) -> Shape:
        """The axes of the input that count documents."""
        if self.split is None:
            return shape[:-1]
        if len(shape) > 1 and shape[-1] not in (1, None):
            raise ValueError(
                f"Layer '{self.name}' takes one string for each row, not shape {shape}; join them, "
                "or pass `split=None` if they are tokens already."
            )
        return shape[:-1] if len(shape) > 1 else shape

    def _apply(self, function: Callable[..., Any], texts: list[bytes]) -> Any:
        result = function(np.array([text.decode(self.encoding) for text in texts], "T"))
        if isinstance(result, str) or len(result) != len(texts):
            raise ValueError(
                f"A function of layer '{self.name}' takes an array of strings, so it must return "
                "one result for each of them."
            )
        return result

    def _standardized(self, values: np.ndarray) -> list[bytes]:
        owner, encoding = f"Layer '{self.name}'", self.encoding
        texts = as_bytes(values, owner, encoding)
        if callable(self.standardize):
            texts = as_bytes(
                np.array(self._apply(self.standardize, texts), object), owner, encoding
            )
        elif rule := _STANDARDS[self.standardize]:
            texts = [text.translate(*rule) for text in texts]
        return texts

    def _tokenize(self, values: np.ndarray) -> list[list[bytes]]:
        owner, encoding, texts = f"Layer '{self.name}'", self.encoding, self._standardized(values)
        if self.split == "whitespace":
            rows = [text.split() for text in texts]
        elif self.split == "character":
            rows = [[c.encode(encoding) for c in text.decode(encoding)] for text in texts]
        elif callable(self.split):
            split = self._apply(self.split, texts)
            rows = [as_bytes(np.array(row, object), owner, encoding) for row in split]
        else:
            width = (values.shape or (1,))[-1]
            rows = [texts[i : i + width] for i in range(0, len(texts), width or 1)]
        return [self._ngrams(row) for row in rows] if self._widths else rows

    def _ngrams(self, tokens: list[bytes]) -> list[bytes]:
        runs = (zip(*(tokens[i:] for i in range(width))) for width in self._widths)
        return list(map(b" ".join, itertools.chain.from_iterable(runs)))

    def _output(self, shape: Shape) -> tuple[Shape, str]:
        unsplit = self.split is None and not self._widths
        if unsplit and not self.output_sequence_length:
            return self._lookup_layer._output(shape)
        return self._lookup_layer._output((*self._rows(shape), self.output_sequence_length))

    def _ids(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids of all the tokens, and how many of them each document has."""
        lookup = self._lookup_layer
        lookup._require_vocabulary()
        if self.split != "whitespace" or self._widths:
            rows = self._tokenize(values)
            return lookup._ids(list(itertools.chain(*rows))), np.array(list(map(len, rows)), int)
        if self._words is None or self._words.table is not lookup._table:
            self._words = WordTable(lookup._table, lookup._first_oov)
        return self._words.look_up(self._standardized(values))

    def call(self, inputs: np.ndarray) -> np.ndarray:
        lookup, shape, (flat, lengths) = (
            self._lookup_layer,
            self._rows(inputs.shape),
            self._ids(inputs),
        )
        longest = lengths.max(initial=0)
        width = self.output_sequence_length or longest
        if longest > width:
            flat = flat[
                np.arange(len(flat)) < np.repeat(lengths.cumsum() - lengths + width, lengths)
            ]
        ids = np.full((len(lengths), width), 0 if self.output_mode == "int" else -1)
        ids[np.arange(width) < lengths[:, None]] = flat
        if self.split is None and not (self._widths or self.output_sequence_length):
            return lookup._encode(ids.reshape(inputs.shape))
        ids = ids.reshape(*shape, width)
        return lookup._encode(ids[..., None] if self.output_mode == "one_hot" else ids)

    # Keras stores the vocabulary under this layer and again under the inner one.

    def get_config(self) -> Config:
        return {**super().get_config(), **self._lookup_layer._stored()}

    def save_assets(self, dir_path: str) -> None:
        """Write the vocabulary, unless the config holds it."""
        self._lookup_layer.save_assets(dir_path)

    def load_assets(self, dir_path: str | None) -> None:
        """Read what `save_assets` wrote."""
        self._lookup_layer.load_assets(dir_path)

    def save_own_variables(self, store: Any) -> None:
        self._lookup_layer.save_own_variables(store)

    def load_own_variables(self, store: Any) -> None:
        self._lookup_layer.load_own_variables(store)
