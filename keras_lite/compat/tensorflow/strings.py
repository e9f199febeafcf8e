"""`tf.strings`, in Python on the host. Lengths and positions count bytes unless `unit` says so."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow import _regex
from keras_lite.compat.tensorflow._control import shown
from keras_lite.compat.tensorflow._op import (
    Own,
    as_dtype,
    convert,
    defined,
    ints,
    known,
    op,
    static,
)
from keras_lite.compat.tensorflow._text import Rows, as_bytes, as_str, each, pieces, settled
from keras_lite.core.arguments import one_of
from keras_lite.core.types import Tensor, Tensors
from keras_lite.layers.encoding.hashes import hash_all

_ERRORS = ("replace", "strict", "ignore")


def _word(value: Any) -> str:
    return as_str(static(value))


def _units(unit: str) -> Callable[[Any], Any]:
    return as_bytes if one_of("unit", unit, ("BYTE", "UTF8_CHAR")) == "BYTE" else as_str


def _cased(encoding: str) -> Callable[[Any], Any]:
    return as_str if one_of("encoding", encoding, ("", "utf-8")) else as_bytes


@op
def lower(input: Tensor, encoding: str = "") -> Tensor:
    """In lower case: only ASCII letters, unless `encoding` is "utf-8"."""
    form = _cased(encoding)
    return each(lambda text: form(text).lower(), input)


@op
def upper(input: Tensor, encoding: str = "") -> Tensor:
    """In upper case: only ASCII letters, unless `encoding` is "utf-8"."""
    form = _cased(encoding)
    return each(lambda text: form(text).upper(), input)


@op
def strip(input: Tensor) -> Tensor:
    """Without ASCII white space at either end."""
    return each(lambda text: as_str(text).strip(string.whitespace), input)


@op
def length(input: Tensor, unit: str = "BYTE") -> Tensor:
    """The length of each string."""
    form = _units(unit)
    return each(lambda text: len(form(text)), input, dtype="int32")


@op
def substr(input: Tensor, pos: Own, len: Own, unit: str = "BYTE") -> Tensor:
    """`len` units from `pos` on. A negative `pos` counts from the end; a negative `len` is all."""
    form = _units(unit)

    def part(text: Any, start: int, count: int) -> Any:
        found = _part(form(text), start, count)
        return as_bytes(found) if isinstance(text, bytes) else settled(found)  # it may be binary

    return np.frompyfunc(part, 3, 1)(input, *known(pos, len))


def _part(text: Any, start: int, count: int) -> Any:
    if abs(start) > len(text):
        raise ValueError(f"`pos` is {start}, in a string of length {len(text)}; keep it inside.")
    return text[start:] if count < 0 else text[start:][:count]


@op
def regex_replace(input: Tensor, pattern: Any, rewrite: Any, replace_global: bool = True) -> Tensor:
    """With each match, or only the first, replaced. `\\1` in `rewrite` is the first group."""
    replace = _regex.replacer(_word(pattern), _word(rewrite), int(not replace_global))
    return each(lambda text: replace(as_str(text)), input)


@op
def regex_full_match(input: Tensor, pattern: Any) -> Tensor:
    """Whether `pattern` matches the whole of each string."""
    regex = _regex.compiled(_word(pattern))
    return each(lambda text: bool(regex.fullmatch(as_str(text))), input, dtype=bool)


@op
def join(inputs: Tensors, separator: Any = "") -> Tensor:
    """The strings at the same place in each input, joined."""
    glue = _word(separator)
    return _joined(np.stack(np.broadcast_arrays(*inputs), -1), glue)


def _joined(strings: np.ndarray, glue: str) -> Any:
    result = np.empty(strings.shape[:-1], object)
    for index in np.ndindex(result.shape):
        result[index] = settled(glue.join(map(as_str, strings[index])))
    return result[()]


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "", name: Any = None
) -> Any:
    """The strings joined along `axis`, or all of them."""
    if isinstance(inputs, Rows) and axis in (1, -1):
        joined = [reduce_join(row, 0, keepdims, separator) for row in inputs]
        return _reduce_join(np.array(joined, object), (), False, "")
    return _reduce_join(inputs, axis, keepdims, separator)


@op
def _reduce_join(inputs: Tensor, axis: Any, keepdims: bool, separator: Any) -> Tensor:
    axes = tuple(range(inputs.ndim)) if axis is None else ints(axis)[::-1]
    moved = np.moveaxis(inputs, axes, range(-len(axes), 0))
    kept = moved.shape[: inputs.ndim - len(axes)]
    result = _joined(
        moved.reshape(*kept, np.prod(moved.shape[len(kept) :], dtype=int)), _word(separator)
    )
    return np.expand_dims(np.array(result, object), axes) if keepdims else result


@op
def split(input: Tensor, sep: Any = None, maxsplit: int = -1) -> Any:
    """The parts between each `sep`, or between runs of white space."""
    mark = None if sep is None else as_bytes(static(sep)) or None
    return pieces(lambda text: list(map(settled, as_bytes(text).split(mark, maxsplit))), input)


@op
def bytes_split(input: Tensor) -> Any:
    """Each byte as a string."""
    return pieces(lambda text: [settled(bytes([byte])) for byte in as_bytes(text)], input)


def _decoder(encoding: str, errors: str, replacement: int) -> Callable[[Any], str]:
    one_of("errors", errors, _ERRORS)

    def decode(text: Any) -> str:
        if errors != "replace" or replacement == 0xFFFD:
            return as_bytes(text).decode(encoding, errors)
        marked = as_bytes(text).decode(encoding, "surrogateescape")
        return re.sub("[\udc80-\udcff]", lambda _: chr(replacement), marked)

    return decode


@op
def unicode_split(
    input: Tensor, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD
) -> Any:
    """Each character as a string, in the same encoding."""
    decode = _decoder(input_encoding, errors, replacement_char)
    return pieces(lambda text: [settled(x.encode(input_encoding)) for x in decode(text)], input)


@op
def unicode_decode(
    input: Tensor, input_encoding: str, errors: str = "replace", replacement_char: int = 0xFFFD
) -> Any:
    """The code point of each character."""
    decode = _decoder(input_encoding, errors, replacement_char)
    return pieces(lambda text: list(map(ord, decode(text))), input, "int32")


def unicode_encode(input: Any, output_encoding: str, name: Any = None) -> Any:
    """The strings that have the code points along the last axis."""
    if isinstance(input, Rows):
        return join([[unicode_encode(row, output_encoding) for row in input]])
    letters = each(lambda code: chr(code).encode(output_encoding), *known(convert(input)))
    return reduce_join(letters, -1)


@op
def to_number(input: Tensor, out_type: Any = "float32") -> Tensor:
    """The numbers that the strings spell."""
    dtype = as_dtype(out_type).dtype
    return each(lambda text: number(as_str(text), dtype), input, dtype=dtype)


def number(text: str, dtype: np.dtype) -> Any:
    """`to_number` for one string."""
    try:
        if "_" not in text:  # which Python would accept
            return dtype.type(int(text) if dtype.kind in "iu" else float(text))
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{text!r} is no {dtype} number; clean the text, or choose another dtype.")


@op
def as_string(
    input: Tensor,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Tensor:
    """Numbers as text, formatted as by C's `printf`. `fill` is one of its flags."""
    (values,) = known(input)
    one_of("fill", fill, ("", " ", "0", "+", "-", "#"))
    if values.dtype == bool:
        return each(lambda x: str(x).lower(), values)
    floating = "e" if scientific else "g" if shortest else "f"
    letter = {"i": "d", "u": "d", "O": "s"}.get(values.dtype.kind, floating)
    digits = f".{precision}" if precision >= 0 else ""
    form = f"%{fill}{width if width >= 0 else ''}{digits}{letter}"
    return each(lambda x: form % (as_str(x) if letter == "s" else x), values)


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: Any = None
) -> Any:
    """`template` with a tensor, as `tf.print` shows it, at each placeholder."""
    values = known(*map(convert, inputs if isinstance(inputs, (list, tuple)) else [inputs]))
    first, *parts = template.split(placeholder)
    if len(parts) != len(values):
        raise ValueError(f"{template!r} has {len(parts)} places; give as many inputs.")
    return join([first, *(shown(x, summarize) + part for x, part in zip(values, parts))])


@op
def to_hash_bucket_fast(input: Tensor, num_buckets: int) -> Tensor:
    """The FarmHash of each string, modulo `num_buckets`."""
    hashes = hash_all([as_bytes(text) for text in input.flat])
    return (hashes % static(num_buckets)).astype("int64").reshape(input.shape)


__all__ = [name for name in defined(globals()) if name != "number"]
