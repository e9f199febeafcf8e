"""Compiles a model's steps with XLA's CUDA compiler for an H100 that is not there."""

import re
from types import SimpleNamespace
from typing import NamedTuple

import jax
import pytest
from jax.experimental import topologies

# A `GpuTargetConfigProto` with the figures of an H100 SXM.
_H100 = """
platform_name: "CUDA"
device_description_str: "H100"
dnn_version_info { major: 9 minor: 13 }
gpu_device_info {
  cuda_compute_capability { major: 9 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 80000000000 memory_bandwidth: 3350000000000
}"""


class Instruction(NamedTuple):
    name: str  # The opcode, or a custom call's target.
    operands: list[str]  # Shapes with their layouts, such as "f32[5,8]{1,0}".
    results: list[str]
    attributes: str


class _Compiled(Exception):
    """Ends a step where it would be compiled for this machine. Its argument is the program."""


def program_of(step):
    """The optimized instructions of the step that `step()` would run: a jit that donates state."""
    jit = jax.jit

    def compiling(function, **options):
        def stop(*args):
            raise _Compiled(compiled(jit(function, **options), *args))

        return (
            SimpleNamespace(lower=stop) if "donate_argnums" in options else jit(function, **options)
        )

    with pytest.MonkeyPatch.context() as patch, pytest.raises(_Compiled) as raised:
        patch.setattr(jax, "jit", compiling)
        step()
    return raised.value.args[0]


def compiled(function, *args):
    """The optimized instructions of a jitted function."""
    jax.devices()  # Loads the plugin.
    found = topologies.get_topology_desc(platform="cuda", topology="1x1x1", target_config=_H100)
    whole = jax.NamedSharding(jax.sharding.Mesh(found.devices, "gpu"), jax.P())
    args = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=whole), args)
    lowered = function.lower(*args)
    # With no device, the compiler refuses the Python side of callbacks, which only a run needs.
    lowered._lowering.compile_args["host_callbacks"] = []
    # Only a live GPU can time kernels, or make cuDNN's plan for an attention call.
    options = {
        "xla_gpu_autotune_level": 0,
        "xla_gpu_experimental_disable_binary_libraries": "__cudnn$fmha" in lowered.as_text(),
    }
    return instructions(lowered.compile(options).as_text())


def instructions(text):
    """Parse HLO. An operand's layout is the one that its producer really gives it."""
    lines = re.findall(r"^ +(?:ROOT )?(%\S+) = (.*?) ([a-z0-9-]+)\(([^)]*)\)(.*)$", text, re.M)
    made = {name: re.findall(r"\w+\[[\d,]*\](?:\{.*?\})?", shape) for name, shape, *_ in lines}
    return [
        Instruction(
            re.search(r'custom_call_target="(.*?)"', rest)[1] if code == "custom-call" else code,
            [shape for operand in re.findall(r"%[^\s,]+", operands) for shape in made[operand]],
            made[name],
            rest,
        )
        for name, _, code, operands, rest in lines
    ]
