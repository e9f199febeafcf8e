import signal

import pytest

from keras_lite.runtime.interrupts import gate


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("was_cut_short", [False, True])
def test_ctrl_c_waits_for_the_held_action(was_cut_short):
    if was_cut_short:
        with gate.watching():
            left_behind = signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, left_behind)
    done = []
    with pytest.raises(KeyboardInterrupt):
        gate.hold(lambda: (signal.raise_signal(signal.SIGINT), done.append(True)))
    assert done and signal.getsignal(signal.SIGINT) is signal.default_int_handler
