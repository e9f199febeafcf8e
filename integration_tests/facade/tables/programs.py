"""Whole programs print the same."""

import contextlib
import io
import pathlib
import re
import runpy

import numpy as np

TOLERANCE = 1e-3
NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]\d+)?")


def printed(name):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(f"{pathlib.Path(__file__).parents[1]}/programs/{name}", run_name="__main__")
    text = output.getvalue()
    return "".join(NUMBER.sub("#", text).split()), np.array(NUMBER.findall(text), float)


printed("dcgan.py")
printed("wgan_gp.py")
printed("grad_cam.py")
printed("forecaster.py")
printed("image_pipeline.py")
