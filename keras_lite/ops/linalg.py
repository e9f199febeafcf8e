"""Linear algebra on matrices, or on stacks of them in the last two axes."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.core import checks
from keras_lite.core.arguments import one_of
from keras_lite.core.operation import op
from keras_lite.core.types import Axis, Tensor
from keras_lite.ops.gradients import jvp
from keras_lite.ops.nn.arguments import as_axes, floating

__all__ = [
    "cholesky", "cholesky_inverse", "det", "eig", "eigh", "inv", "jvp", "lstsq", "lu_factor",
    "matrix_power", "matrix_rank", "norm", "pinv", "qr", "solve", "solve_triangular", "svd",
]  # fmt: skip


@op
def cholesky(x: Tensor, upper: bool = False) -> Tensor:
    """The triangular `L` for which `L @ L.T` is `x`, or with `upper` its transpose."""
    factor = jnp.linalg.cholesky(x, upper=upper)
    message = "`cholesky` met {value}; pass a finite, positive definite matrix."
    checks.require(~jnp.isnan(factor), factor.real, message)
    return factor


@op
def cholesky_inverse(x: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose lower Cholesky factor, or `upper` one, is `x`."""
    identity = jnp.broadcast_to(jnp.eye(x.shape[-1], dtype=x.dtype), x.shape)
    return jax.scipy.linalg.cho_solve((x, not upper), identity)


@op
def det(x: Tensor) -> Tensor:
    """The determinant."""
    return jnp.linalg.det(x)


@op
def eig(x: Tensor) -> tuple[Tensor, ...]:
    """The complex eigenvalues, and the eigenvectors as columns."""
    return tuple(jnp.linalg.eig(x))


@op
def eigh(x: Tensor) -> tuple[Tensor, Tensor]:
    """The ascending eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors."""
    return tuple(jnp.linalg.eigh(x))


@op
def inv(x: Tensor) -> Tensor:
    """The inverse."""
    return jnp.linalg.inv(x)


@op
def pinv(x: Tensor, rcond: float | None = None) -> Tensor:
    """The pseudo-inverse; singular values under `rcond` times the largest count as zero."""
    return jnp.linalg.pinv(x, rtol=rcond)


@op
def lstsq(a: Tensor, b: Tensor, rcond: float | None = None) -> Tensor:
    """The least `x` among those that bring `a @ x` closest to `b`; `rcond` is as in `pinv`."""
    return jnp.linalg.lstsq(a, b, rcond)[0]


@op
def lu_factor(x: Tensor) -> tuple[Tensor, ...]:
    """Both triangular factors in one matrix, and the row that each row was swapped with."""
    return tuple(jax.lax.linalg.lu(floating(x))[:2])


@op
def matrix_power(x: Tensor, n: int) -> Tensor:
    """The product of `n` copies of `x`, or of its inverse if `n` is negative."""
    return jnp.linalg.matrix_power(x, n)


@op
def matrix_rank(x: Tensor, tol: float | None = None) -> Tensor:
    """How many singular values exceed `tol`, which by default is the rounding error."""
    return jnp.linalg.matrix_rank(x, tol=tol)


@op
def norm(x: Tensor, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The norm of vectors along one `axis`, or of matrices along two.

    `ord` picks the norm as in NumPy; the default is the root of the sum of squares. With `keepdims`
    the axes stay, with size 1.
    """
    return jnp.linalg.norm(floating(x), ord, as_axes(axis), keepdims)


@op
def qr(x: Tensor, mode: str = "reduced") -> tuple[Tensor, ...]:
    """An orthonormal `q` and an upper triangular `r` whose product is `x`.

    The `mode` "reduced" gives `q` as many columns as the shorter side of `x`; "complete" makes it
    square.
    """
    return tuple(jnp.linalg.qr(x, one_of("mode", mode, ("reduced", "complete"))))


@op
def solve(a: Tensor, b: Tensor) -> Tensor:
    """The `x` for which `a @ x` is `b`. With one axis fewer than `a`, `b` holds vectors."""
    if b.ndim == a.ndim - 1:
        return jnp.linalg.solve(a, b[..., None])[..., 0]
    return jnp.linalg.solve(a, b)


@op
def solve_triangular(a: Tensor, b: Tensor, lower: bool = False) -> Tensor:
    """`solve(a, b)`, reading only the upper triangle of `a`, or the `lower` one."""
    if b.ndim == a.ndim - 1:
        return solve_triangular(a, b[..., None], lower)[..., 0]
    return jax.scipy.linalg.solve_triangular(a, b, lower=lower)


@op
def svd(x: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """`u`, the singular values and `vh`; without `compute_uv`, the values alone.

    With `full_matrices`, `u` and `vh` are square. Otherwise they have one vector for each value.
    """
    result = jnp.linalg.svd(x, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result
