"""Settings shared by the unit and the integration tests."""

import importlib.metadata
import os

os.environ.setdefault("KERAS_BACKEND", "jax")
# Tests compile many tiny programs and run each once, so compiling is what costs time.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# These save a third more. XLA aborts on a flag that it does not know, hence the version.
_QUICK = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", _QUICK)
