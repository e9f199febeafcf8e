"""Install keras_lite as a user would, with no extras and outside the checkout, and use it.

By default from a built wheel; with `--git`, from the checkout's git URL. The native kernels must
build without a warning. With `--no-compiler` they cannot be built, and all else must still work.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = """
import importlib.resources, importlib.util, sys, numpy as np, keras_lite as keras
assert "site-packages" in keras.__file__
assert importlib.resources.files(keras).joinpath("py.typed").is_file()
assert not any(map(importlib.util.find_spec, ["keras", "tensorflow", "PIL", "sklearn"]))
x = np.random.default_rng(0).normal(size=(64, 3))
model = keras.Sequential([keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.2), "mse")
assert model.fit(x, x.sum(1), epochs=20, verbose=0).history["loss"][-1] < 0.01
model.summary()
model.save("model.keras")
assert (keras.models.load_model("model.keras")(x) == model(x)).all()
recurrent = keras.Sequential([keras.Input((4, 3)), keras.layers.LSTM(2)])
assert recurrent.predict(np.ones((1, 4, 3)), verbose=0).shape == (1, 2)
print(report := keras.utils.explain_kernels(recurrent))
assert ("were not built" in report[0].reason) if sys.argv[1:] else report[0].kernel == "native"
print("The installed package trains, saves and loads.")
"""

without_compiler = [flag for flag in sys.argv if flag == "--no-compiler"]
os.environ |= {"CXX": "no-such-compiler"} if without_compiler else {"CXXFLAGS": "-Werror"}
with tempfile.TemporaryDirectory() as folder:
    venv.create(Path(folder, "env"), with_pip=True)
    python = str(Path(folder, "env", "bin", "python"))
    pip = [python, "-m", "pip", "-q"]
    source = f"git+{ROOT.as_uri()}"
    if "--git" not in sys.argv:
        subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, str(ROOT)], check=True)
        source = str(next(Path(folder).glob("keras_lite-*.whl")))
    subprocess.run([*pip, "install", "--no-compile", source], check=True)
    subprocess.run([python, "-I", "-c", PROGRAM, *without_compiler], check=True, cwd=folder)
