"""CSV text as tensors: `tf.io.decode_csv`, and the two datasets in `tf.data.experimental`."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from keras_lite.compat.tensorflow._op import convert, op, static
from keras_lite.compat.tensorflow._text import as_str, settled
from keras_lite.compat.tensorflow.dtypes import DType
from keras_lite.compat.tensorflow.strings import number
from keras_lite.core.logging import warn
from keras_lite.core.types import Tensor
from keras_lite.data.dataset import Dataset
from keras_lite.data.files import FileDataset
from keras_lite.hostdata.textfiles import read_lines


def _split(lines: Iterable[str], delimiter: str, quoted: bool) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True)


class _Columns:
    """Turns the fields of a line into values. A column without a default may not be empty."""

    def __init__(self, defaults: Any, missing: str, chosen: Sequence[int] | None) -> None:
        self.defaults = [
            np.empty(0, x.dtype) if isinstance(x, DType) else np.ravel(convert(x)) for x in defaults
        ]
        self._missing, self._chosen = ("", missing), static(chosen)
        if chosen is not None and len(chosen) != len(self.defaults):
            raise ValueError(f"{len(chosen)} columns are selected; give as many defaults.")

    def __call__(self, fields: list[str]) -> tuple[Any, ...]:
        count = len(fields)
        if self._chosen is not None:
            fields = [fields[i] for i in self._chosen if i < count]
        if len(fields) != len(self.defaults):
            raise ValueError(
                f"A line has {count} fields, which do not fit the {len(self.defaults)} defaults; "
                "check those and `field_delim`."
            )
        return tuple(map(self._value, fields, self.defaults, itertools.count()))

    def _value(self, text: str, default: np.ndarray, index: int) -> Any:
        if text not in self._missing:
            return settled(text) if default.dtype == object else number(text, default.dtype)
        if not default.size:
            raise ValueError(f"Field {index} of a line is empty; give that column a default.")
        return default[0]


@op
def decode_csv(
    records: Tensor,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
) -> Any:
    """A tensor for each column of the lines, in the dtype of its default."""
    columns = _Columns(record_defaults, na_value, select_cols)
    try:
        split = [next(_split([as_str(x)], field_delim, use_quote_delim)) for x in records.flat]
    except csv.Error as error:
        raise ValueError(f"A line is no valid CSV ({error}); check its quotes.") from None
    rows = [columns(fields or [""]) for fields in split]
    return [
        np.array([row[i] for row in rows], default.dtype).reshape(records.shape)[()]
        for i, default in enumerate(columns.defaults)
    ]


def _reader(
    parse: Callable[[list[str]], Any],
    skip: int,
    dialect: tuple[str, bool],
    encoding: str = "utf-8",
    ignore_errors: bool = False,
) -> Callable[[Any, str], Iterator[Any]]:
    def read(file: Any, path: str) -> Iterator[Any]:
        lines = _split(read_lines(file, path, encoding), *dialect)
        try:
            for fields in itertools.islice(filter(None, lines), skip, None):
                try:
                    yield parse(fields)
                except ValueError as error:
                    if not ignore_errors:
                        raise csv.Error(error) from None
                    warn(f"Skipped the lines of {path} that do not fit its columns.")
        except csv.Error as error:
            raise ValueError(f"Line {lines.line_num} of {path} cannot be read: {error}") from None

    return read


class CsvDataset(FileDataset):
    """A tuple of values for each line of CSV files. For the arguments, see `decode_csv`."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Any = None,
    ) -> None:
        columns = _Columns(record_defaults, na_value, select_cols)
        read = _reader(columns, header, (field_delim, use_quote_delim))
        super().__init__(read, filenames, compression_type, buffer_size)


def _inferred(texts: list[str]) -> Any:
    """The default of the narrowest dtype that holds all of `texts`."""
    for dtype in map(np.dtype, ("int32", "int64", "float32", "float64") if texts else ()):
        try:
            with np.errstate(over="ignore"):
                if not np.isinf([number(text, dtype) for text in texts]).any():
                    return np.zeros(1, dtype)
        except ValueError:
            continue
    return ""


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Any = None,
    label_name: str | None = None,
    select_columns: Any = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of CSV files as a dict of columns, paired with the column `label_name` if given.

    It repeats without end unless it has `num_epochs`. Dtypes are inferred from the first rows.
    """
    paths, dialect = Dataset.list_files(file_pattern, False), (field_delim, use_quote_delim)

    def lines(source: Any, skip: int, count: int | None) -> list[Any]:
        every = FileDataset(_reader(list, skip, dialect, encoding), source, compression_type)
        return [list(fields) for fields in every.take(-1 if count is None else count)]

    if column_names is None:
        heads = [head for path in paths for head in lines(path, 0, 1)]
        if not header or not heads or any(head != heads[0] for head in heads):
            raise ValueError(f"The files {file_pattern} share no header; pass `column_names`.")
        column_names = heads[0]
    names = list(column_names)
    wanted = [*(select_columns or ()), *([] if label_name is None else [label_name])]
    if odd := [x for x in wanted if x not in names and x not in range(len(names))]:
        raise ValueError(
            f"There is no column {odd[0]!r}; check `field_delim`, or use one of {names}."
        )
    chosen = sorted(
        names.index(x) if x in names else x for x in select_columns or range(len(names))
    )
    if len(set(keys := [names[i] for i in chosen])) < len(keys):
        raise ValueError(f"The columns {keys} repeat a name; pass `column_names` that do not.")
    if column_defaults is None:
        rows = [x for x in lines(paths, header, num_rows_for_inference) if len(x) == len(names)]
        texts = ([row[i] for row in rows if row[i] not in ("", na_value)] for i in chosen)
        column_defaults = list(map(_inferred, texts))
    columns = _Columns(column_defaults, na_value, chosen if select_columns else None)

    def named(*values: Any) -> Any:
        features = dict(zip(keys, values))
        return features if label_name is None else (features, features.pop(label_name))

    read = _reader(columns, header, dialect, encoding, ignore_errors)
    paths = paths.shuffle(len(paths), shuffle_seed) if shuffle else paths
    data: Dataset = FileDataset(read, paths, compression_type, None, num_parallel_reads)
    data = data.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else data
    data = data.repeat(num_epochs).batch(batch_size, num_epochs is None).map(named)
    return data.prefetch(prefetch_buffer_size) if prefetch_buffer_size else data
