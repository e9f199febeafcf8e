import io
import sys
from types import SimpleNamespace

import pytest

import keras_lite as keras


class Terminal(io.StringIO):
    def isatty(self):
        return True


def draw(monkeypatch, stream):
    monkeypatch.setattr(sys, "stdout", stream)
    bar = keras.utils.Progbar(2, interval=0, stateful_metrics=["rate"])
    bar.add(1, [("loss", 1.0), ("rate", 1.0)])
    bar.add(1, [("loss", 3.0), ("rate", 3.0)])
    return stream.getvalue()


def test_a_log_file_gets_one_plain_line(monkeypatch):
    text = draw(monkeypatch, io.StringIO())
    assert text.startswith("2/2 - ") and text.endswith("loss: 2.0000 - rate: 3.0000\n")
    assert text.count("\n") == 1 and "\r" not in text


def test_a_terminal_and_a_notebook_redraw_one_line(monkeypatch):
    assert draw(monkeypatch, Terminal()).count("\r") == 2
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    assert draw(monkeypatch, io.StringIO()).count("\r") == 2


def test_history_plots_validation_at_its_own_epochs():
    pytest.importorskip("matplotlib").use("agg")
    history = keras.callbacks.History()
    history.on_epoch_end(0, {"loss": 2.0})
    history.on_epoch_end(1, {"loss": 1.0, "val_loss": 1.5})
    (panel,) = history.plot().axes
    assert [list(line.get_xdata()) for line in panel.lines] == [[1, 2], [2]]
    with pytest.raises(ValueError, match="Nothing was recorded for"):
        history.plot(["accuracy"])


def test_a_loop_of_ones_own_fills_the_history_and_the_bar():
    heard, model = [], SimpleNamespace()
    both = keras.callbacks.LambdaCallback(
        on_batch_end=lambda batch, logs: heard.append("short"),
        on_train_batch_end=lambda batch, logs: heard.append("long"),
    )
    hooks = keras.callbacks.CallbackList([both], True, True, model, verbose="auto")
    hooks.on_epoch_begin(0)
    hooks.on_train_batch_end(0)
    hooks.on_batch_end(1)
    hooks.on_epoch_end(0, {"loss": 4.0})
    bar = hooks.callbacks[-1]
    assert heard == ["long", "short"] and model.history.history == {"loss": [4.0]}
    assert (bar.verbose, bar.seen, bar.target, bar.progbar.target) == (1, 2, 2, 2)
