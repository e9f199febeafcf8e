"""Runs inside.py under the runner, on two devices."""

from integration_tests.facade.oracle import HERE, finish, on_ours


def test_what_tensorflow_cannot_judge():
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "inside.py"]
    output = finish(on_ours(*arguments, XLA_FLAGS="--xla_force_host_platform_device_count=2"))
    assert " passed" in output
