"""`Tokenizer`, which numbers words by their frequency, and its helpers."""

from __future__ import annotations

import collections
import functools
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from keras_lite.core.arguments import no_more, one_of

_FILTERS = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_SETTINGS = ("num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count")
_TABLES = ("word_counts", "word_docs", "index_docs", "index_word", "word_index")


@functools.lru_cache(32)
def _blanking(filters: tuple[str, ...], split: str) -> dict[int, str]:
    return {ord(mark): split for mark in filters}


def _text(text: Any) -> str:
    if not isinstance(text, (str, bytes)):
        raise TypeError(f"A text is {text!r}; give strings, and fill gaps with `fillna('')`.")
    return text if isinstance(text, str) else text.decode()


def text_to_word_sequence(
    input_text: str, filters: str = _FILTERS, lower: bool = True, split: str = " "
) -> list[str]:
    """The words of `input_text`, which is cut at each `split` and each character in `filters`.

    With `lower` they are in lower case.
    """
    text = _text(input_text).lower() if lower else _text(input_text)
    return list(filter(None, text.translate(_blanking(tuple(filters), split)).split(split)))


def hashing_trick(
    text: str,
    n: int,
    hash_function: Any = None,
    filters: str = _FILTERS,
    lower: bool = True,
    split: str = " ",
    analyzer: Callable[[str], list[str]] | None = None,
) -> list[int]:
    """An id from 1 to `n - 1` for each word. Different words may get the same one.

    Args:
        text: The string to cut into words.
        n: One more than the greatest id.
        hash_function: A function from a word to an integer, or "md5". The default is Python's
            `hash`, which varies by run; "md5" does not.
        filters, lower, split: As in `text_to_word_sequence`.
        analyzer: A function from a text to its words, in place of the built-in rule.
    """
    words = analyzer(text) if analyzer else text_to_word_sequence(text, filters, lower, split)
    digest = _md5 if hash_function == "md5" else hash_function or hash
    return [1 + digest(word) % (n - 1) for word in words]


def _md5(word: str) -> int:
    return int.from_bytes(hashlib.md5(word.encode(), usedforsecurity=False).digest())


def one_hot(
    input_text: str,
    n: int,
    filters: str = _FILTERS,
    lower: bool = True,
    split: str = " ",
    analyzer: Callable[[str], list[str]] | None = None,
) -> list[int]:
    """`hashing_trick` with Python's `hash`. The results are ids, not vectors.

    Args:
        input_text: The string to cut into words.
        n, filters, lower, split, analyzer: As in `hashing_trick`.
    """
    return hashing_trick(input_text, n, None, filters, lower, split, analyzer)


class Tokenizer:
    """Turns texts into ids from 1 on, the most frequent word first. `word_index` holds them.

    `layers.TextVectorization` does the same inside a model.

    Args:
        num_words: Ids from this one on count as unknown.
        filters, lower, split: As in `text_to_word_sequence`.
        char_level: Whether each character is a word.
        oov_token: A word with the id 1, which stands for unknown ones. Without it they are dropped.
        analyzer: A function from a text to its words, in place of the built-in rule.

    >>> tokenizer = Tokenizer(oov_token="?")
    >>> tokenizer.fit_on_texts(["To be, or not to be"])
    >>> tokenizer.texts_to_sequences(["not to see"])
    [[5, 2, 1]]
    """

    analyzer = None  # pickles from early releases of Keras have none

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _FILTERS,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: Any = None,
        analyzer: Any = None,
        **kwargs: Any,
    ) -> None:
        self.num_words = kwargs.pop("nb_words", num_words)
        self.document_count = kwargs.pop("document_count", 0)
        no_more("Tokenizer", kwargs)
        self.filters, self.lower, self.split, self.char_level = filters, lower, split, char_level
        self.oov_token, self.analyzer = oov_token, analyzer
        self.word_counts: dict[Any, int] = collections.OrderedDict()
        self.word_docs: dict[Any, int] = collections.defaultdict(int)
        self.index_docs: dict[int, int] = collections.defaultdict(int)
        self.word_index: dict[Any, int] = {}
        self.index_word: dict[int, Any] = {}

    def _words(self, text: Any) -> Sequence[Any]:
        if isinstance(text, list):
            return [word.lower() for word in text] if self.lower else text
        if self.char_level:
            return _text(text).lower() if self.lower else _text(text)
        if self.analyzer:
            return self.analyzer(text)
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[Any]) -> None:
        """Count the words of more texts, or lists of words, and number all words anew."""
        counts, documents = (
            collections.Counter(self.word_counts),
            collections.Counter(self.word_docs),
        )
        total = self.document_count
        for text in texts:
            counts.update(words := self._words(text))
            documents.update(set(words))
            total += 1
        self.document_count, self.word_counts = total, collections.OrderedDict(counts)
        self.word_docs = collections.defaultdict(int, documents)
        ranked = [self.oov_token] * (self.oov_token is not None) + [
            x for x, _ in counts.most_common()
        ]
        self.word_index = {word: i for i, word in enumerate(ranked, 1)}
        self.index_word = {i: word for word, i in self.word_index.items()}
        self.index_docs.update({self.word_index[word]: n for word, n in documents.items()})

    def fit_on_sequences(self, sequences: Iterable[Iterable[int]]) -> None:
        """Count in how many sequences each id occurs, as the mode "tfidf" needs."""
        for ids in sequences:
            self.document_count += 1
            self.index_docs.update({i: self.index_docs.get(i, 0) + 1 for i in set(ids)})

    def texts_to_sequences_generator(self, texts: Iterable[Any]) -> Iterator[list[int]]:
        """Yield the ids of each text."""
        unknown, limit = self.word_index.get(self.oov_token), self.num_words or np.inf
        for text in texts:
            ids = (self.word_index.get(word) for word in self._words(text))
            ids = (unknown if i is None or i >= limit else i for i in ids)
            yield [i for i in ids if i is not None]

    def texts_to_sequences(self, texts: Iterable[Any]) -> list[list[int]]:
        """The ids of each text."""
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Iterable[int]]) -> Iterator[str]:
        """Yield the words of each sequence, joined by spaces."""
        unknown = self.oov_token if self.oov_token in self.word_index else None
        for ids in sequences:
            limit = self.num_words or np.inf
            words = (
                self.index_word.get(i, unknown) if i < limit else unknown for i in map(int, ids)
            )
            yield " ".join(word for word in words if word is not None)

    def sequences_to_texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        """The words of each sequence, joined by spaces."""
        return list(self.sequences_to_texts_generator(sequences))

    def texts_to_matrix(self, texts: Iterable[Any], mode: str = "binary") -> np.ndarray:
        """`sequences_to_matrix` of the texts' ids."""
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(self, sequences: Sequence[Any], mode: str = "binary") -> np.ndarray:
        """A row per sequence and a column per id: "binary", "count", "freq" or "tfidf"."""
        one_of("mode", mode, ("binary", "count", "freq", "tfidf"))
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("The Tokenizer has seen no words; call `fit_on_texts` first.")
        width = self.num_words or len(self.word_index) + 1
        matrix = np.zeros((len(sequences), width))
        documents = np.array(
            [self.index_docs.get(i, 0) for i in range(width if mode == "tfidf" else 0)]
        )
        for row, sequence in zip(matrix, sequences):
            ids = np.asarray(sequence, int)
            ids, counts = np.unique(ids[ids < width], return_counts=True)
            if mode == "tfidf":
                row[ids] = (1 + np.log(counts)) * np.log1p(
                    self.document_count / (1 + documents[ids])
                )
            else:
                row[ids] = (
                    1 if mode == "binary" else counts / (len(sequence) if mode == "freq" else 1)
                )
        return matrix

    def get_config(self) -> dict[str, Any]:
        """The settings, and each table as JSON text. An `analyzer` is not among them."""
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return settings | {name: json.dumps(getattr(self, name)) for name in _TABLES}

    def to_json(self, **kwargs: Any) -> str:
        """The text for `tokenizer_from_json`. The arguments go to `json.dumps`."""
        return json.dumps(
            {"class_name": type(self).__name__, "config": self.get_config()}, **kwargs
        )


def tokenizer_from_json(json_string: str) -> Tokenizer:
    """The Tokenizer that `json_string` describes, as written by `to_json` here or in Keras."""
    config = json.loads(json_string)["config"]
    tokenizer = Tokenizer(**{name: x for name, x in config.items() if name not in _TABLES})
    for name in _TABLES:
        key = int if name.startswith("index") else str  # JSON has only text as keys
        getattr(tokenizer, name).update({key(k): x for k, x in json.loads(config[name]).items()})
    return tokenizer
