"""The C++ kernels for CPUs, each beside the plain JAX function that it equals.

`library` loads and calls what was built from native/, and `kernel` makes JAX able to transform it.
"""
