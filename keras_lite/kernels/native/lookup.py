"""An embedding's rows, with a gradient that an optimizer can take as rows too."""

import dataclasses
from typing import Any, NamedTuple

import jax

from keras_lite.kernels.native import origins
from keras_lite.kernels.native.kernel import Kernel, pull_back
from keras_lite.kernels.native.library import call


class Rows(NamedTuple):
    """A table's gradient: the sum of `values`, each at the row of its id."""

    ids: jax.Array
    values: jax.Array


@dataclasses.dataclass(frozen=True)
class Lookup(Kernel):
    """`(table, ids)`, for int32 ids. One that is not in the table gives NaN."""

    def plain(self, table: Any, ids: Any) -> Any:
        return jax.numpy.asarray(table).at[ids].get(mode="fill", wrap_negative_indices=False)

    def forward(self, table: Any, ids: Any) -> Any:
        return call("lookup", [table, ids], [(*ids.shape, table.shape[1])])[0]

    def gradient(self, args: Any, results: Any, cotangent: Any, wanted: tuple[bool, ...]) -> Any:
        """The whole table, which is never computed if only the optimizer looks at it."""
        table, _ = pull_back(self, args, cotangent, wanted)
        return origins.note(table, Rows(args[1], cotangent)), None
