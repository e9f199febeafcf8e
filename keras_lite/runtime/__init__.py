"""Compiles stateful Python, and runs it on live Variables. Private: use `ops.jit`."""
