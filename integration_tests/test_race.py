"""The speed race runs from end to end. Its figures are not judged here."""

import subprocess
import sys
from pathlib import Path

RACE = Path(__file__).parents[1] / "benchmarks" / "race.py"


def test_race_prints_a_ratio_for_every_figure(tmp_path):
    options = ["--contenders", "keras_lite", "Keras JAX", "--seconds", "0", "--sets", "other"]
    options += ["--chart", tmp_path / "race.svg"]
    done = subprocess.run([sys.executable, RACE, "mlp", *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.split("|")[2:-1] for line in done.stdout.splitlines() if line.startswith("| mlp")]
    assert [len(row) for row in rows] == [4, 3, 3, 2]
    assert all(float(cell) > 0 for row in rows for cell in row)
    assert "times the fastest peer" in (tmp_path / "race.svg").read_text()
