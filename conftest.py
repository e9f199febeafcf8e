"""Settings shared by the unit and the integration tests."""

import importlib.metadata
import os

os.environ.setdefault("KERAS_BACKEND", "jax")
# Tests compile many tiny programs and run each once, so compiling is what costs time.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# So does spreading their code over threads. XLA aborts on a flag that it does not know, hence the
# version. Never `--xla_cpu_use_fusion_emitters=false`: it is quicker, but gives wrong results.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")
