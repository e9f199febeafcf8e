"""`tf.errors`: each name is the Python exception that keras_lite raises in such a case."""

InvalidArgumentError = DataLossError = ValueError
AlreadyExistsError = FileExistsError
NotFoundError = FileNotFoundError
OutOfRangeError = EOFError
PermissionDeniedError = PermissionError
ResourceExhaustedError = MemoryError
UnimplementedError = NotImplementedError

__all__ = [name for name in dir() if name.endswith("Error")]
