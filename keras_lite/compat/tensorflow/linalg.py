"""`tf.linalg`."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from keras_lite.compat.tensorflow import _creation, math
from keras_lite.compat.tensorflow._op import as_dtype, defined, ints, op, static, xp
from keras_lite.core.types import Tensor, Tensors

eye, l2_normalize = _creation.eye, math.l2_normalize


def _flipped(x: Any, transpose: bool, adjoint: bool = False) -> Any:
    x = xp.conj(x) if adjoint else x
    return xp.swapaxes(x, -1, -2) if transpose or adjoint else x


@op
def matmul(
    a: Tensor,
    b: Tensor,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *,
    output_type: Any = None,
) -> Tensor:
    """The product of two matrices, or of two batches of them."""
    if min(a.ndim, b.ndim) < 2:
        raise ValueError(
            f"`matmul` got shapes {a.shape} and {b.shape}; for a vector use `tf.linalg.matvec`."
        )
    a, b = _flipped(a, transpose_a, adjoint_a), _flipped(b, transpose_b, adjoint_b)
    if output_type is not None:
        a, b = (x.astype(as_dtype(output_type).dtype) for x in (a, b))
    return xp.matmul(a, b)


@op
def matvec(a: Tensor, b: Tensor, transpose_a: bool = False, adjoint_a: bool = False) -> Tensor:
    """The product of matrices and vectors."""
    return xp.matmul(_flipped(a, transpose_a, adjoint_a), b[..., None])[..., 0]


@op
def tensordot(a: Tensor, b: Tensor, axes: Any) -> Tensor:
    """The sum of products over a number of axes, or over two lists of them."""
    axes = static(axes)
    return xp.tensordot(a, b, axes if isinstance(axes, int) else [ints(side) for side in axes])


def einsum(equation: str, *inputs: Any, optimize: str = "greedy", name: str | None = None) -> Any:
    """A product in Einstein's notation. `optimize` chooses only the order of the work."""
    return _einsum(equation, inputs, optimize)


@op
def _einsum(equation: str, inputs: Tensors, optimize: str) -> Tensor:
    return xp.einsum(equation.replace(" ", ""), *inputs, optimize=optimize)


@op
def norm(tensor: Tensor, ord: Any = "euclidean", axis: Any = None, keepdims: Any = None) -> Tensor:
    """The norm of all entries as one vector, of the vectors along an axis, or of matrices."""
    order = None if ord == "euclidean" else ord
    if axis is not None:
        axes = ints(axis)
        return xp.linalg.norm(tensor, order, axes if len(axes) > 1 else axes[0], bool(keepdims))
    result = xp.linalg.norm(xp.ravel(tensor), order)
    return xp.reshape(result, (1,) * tensor.ndim) if keepdims else result


@op
def normalize(tensor: Tensor, ord: Any = "euclidean", axis: Any = None) -> tuple[Tensor, Tensor]:
    """`tensor` divided by its norm, and that norm."""
    size = norm.__wrapped__(tensor, ord, axis, True)
    return tensor / size, size


def global_norm(t_list: Any, name: str | None = None) -> Any:
    """The L2 norm of all entries of several tensors."""
    return jnp.sqrt(sum(jnp.square(norm(t)) for t in t_list if t is not None))


@op
def matrix_transpose(a: Tensor, *, conjugate: bool = False) -> Tensor:
    """`a` with its last two axes swapped."""
    return _flipped(a, True, conjugate)


@op
def band_part(input: Tensor, num_lower: Any, num_upper: Any) -> Tensor:
    """Matrices with zeros outside so many diagonals below and above the main one; -1 keeps all."""
    below, above = static(num_lower), static(num_upper)
    input = input if below < 0 else xp.triu(input, -below)
    return input if above < 0 else xp.tril(input, above)


@op
def diag(diagonal: Tensor, *, k: int = 0) -> Tensor:
    """Matrices with the given vectors on diagonal `k`."""
    return xp.vectorize(lambda v: xp.diag(v, k), signature="(n)->(m,m)")(diagonal)


@op
def diag_part(input: Tensor, *, k: int = 0) -> Tensor:
    """Diagonal `k` of each matrix."""
    return xp.diagonal(input, k, -2, -1)


@op(host=False)
def set_diag(input: Tensor, diagonal: Tensor) -> Tensor:
    """Matrices with a new main diagonal."""
    places = jnp.arange(min(input.shape[-2:]))
    return input.at[..., places, places].set(diagonal)


@op
def trace(x: Tensor) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return xp.trace(x, 0, -2, -1, x.dtype)


@op
def cross(a: Tensor, b: Tensor) -> Tensor:
    """The cross products of vectors of three entries."""
    return xp.cross(a, b)


@op(host=False)
def inv(input: Tensor, adjoint: bool = False) -> Tensor:
    """The inverse of each matrix."""
    return jnp.linalg.inv(_flipped(input, False, adjoint))


@op(host=False)
def pinv(a: Tensor, rcond: float | None = None) -> Tensor:
    """The pseudo-inverse of each matrix."""
    return jnp.linalg.pinv(a, rcond)


@op(host=False)
def det(input: Tensor) -> Tensor:
    """The determinant of each matrix."""
    return jnp.linalg.det(input)


@op(host=False)
def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """The sign of each determinant, and the logarithm of its size."""
    return jnp.linalg.slogdet(input)


@op(host=False)
def logdet(matrix: Tensor) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix."""
    return 2 * jnp.log(jnp.diagonal(cholesky(matrix), 0, -2, -1)).sum(-1)


@op(host=False)
def sqrtm(input: Tensor) -> Tensor:
    """The principal square root of each matrix."""
    root = jnp.vectorize(jax.scipy.linalg.sqrtm, signature="(n,n)->(n,n)")(input)
    return root if input.dtype.kind == "c" else root.real


@op(host=False)
def cholesky(input: Tensor) -> Tensor:
    """The lower triangular factor of each positive definite matrix."""
    return jnp.linalg.cholesky(input, symmetrize_input=False)


@op(host=False)
def solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """The `x` with `matrix @ x == rhs`."""
    return jnp.linalg.solve(_flipped(matrix, False, adjoint), rhs)


@op(host=False)
def triangular_solve(
    matrix: Tensor, rhs: Tensor, lower: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve`, for one triangle of `matrix`."""
    return jax.scipy.linalg.solve_triangular(matrix, rhs, 2 if adjoint else 0, lower)


@op(host=False)
def eigh(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, rising, and the eigenvectors of symmetric matrices."""
    return tuple(jnp.linalg.eigh(tensor, symmetrize_input=False))


@op(host=False)
def eigvalsh(tensor: Tensor) -> Tensor:
    """The eigenvalues of symmetric matrices, rising."""
    return jnp.linalg.eigvalsh(tensor, symmetrize_input=False)


@op(host=False)
def qr(input: Tensor, full_matrices: bool = False) -> tuple[Tensor, Tensor]:
    """An orthogonal and an upper triangular factor of each matrix."""
    return jnp.linalg.qr(input, "complete") if full_matrices else jnp.linalg.qr(input)


@op(host=False)
def svd(tensor: Tensor, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """`(s, u, v)` with `tensor == u @ diag(s) @ adjoint(v)`, or only `s`."""
    if not compute_uv:
        return jnp.linalg.svd(tensor, compute_uv=False)
    u, s, v = jnp.linalg.svd(tensor, full_matrices)
    return s, u, _flipped(v, False, True)


__all__ = defined(globals(), "eye l2_normalize")
