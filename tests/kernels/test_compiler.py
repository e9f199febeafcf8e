import jax
import numpy as np

from keras_lite.kernels import choice, compiler, norm


def test_portable_is_part_of_the_trace_cache_key():
    tuned = jax.jit(lambda: choice.rewrites())
    assert tuned()
    with compiler.portable():
        assert not tuned()
        assert compiler.options() == {}


def test_options_stay_off_accelerators(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert compiler.options() == {}
    assert not choice.rewrites()


def test_an_option_that_xla_lacks_is_dropped(monkeypatch):
    known = {"xla_backend_optimization_level": 2}
    monkeypatch.setattr(compiler, "_CPU_OPTIONS", {"xla_no_such_option": 1, **known})
    assert compiler._accepted_cpu_options.__wrapped__() == known


def test_variance_survives_a_large_mean():
    x = np.float32([[9999, 10001, 0]])
    assert jax.jit(norm.moments, static_argnums=1)(x[:, :2], 1)[1] == 1
    assert jax.jit(norm.moments, static_argnums=1)(x, 1, x > 0)[1] == 1
