"""Layers that combine several augmentations."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from keras_lite import ops, random
from keras_lite.core.arguments import in_range, one_of, positive_int
from keras_lite.core.configurable import named_parameters
from keras_lite.core.types import Config, Shape, Tensor
from keras_lite.layers.image import color, geometry, histograms
from keras_lite.layers.image.base import (
    ImageLayer,
    RandomImageLayer,
    checked_value_range,
    factor_range,
)
from keras_lite.layers.image.changes import Batch, Change, Draws, entry, read, recolor
from keras_lite.layers.layer import Layer
from keras_lite.ops.image.warps import INTERPOLATIONS


class Pipeline(Layer):
    """Applies layers in turn. Unlike a `Sequential` it is no model, and suits `Dataset.map`.

    Args:
        layers: The steps, in order. Wrap a function in `Lambda`.

    >>> prepare = layers.Pipeline([layers.CenterCrop(4, 4), layers.Rescaling(1 / 255)])
    >>> prepare(np.zeros((2, 8, 8, 3), "uint8")).shape
    (2, 4, 4, 3)
    """

    # Threads take turns at a program's random state, so they overlap better with one for each step.
    _compiles_whole = False

    def __init__(self, layers: Sequence[Layer], name: str | None = None) -> None:
        super().__init__(name=name, autocast=False)
        self._pipeline_layers = list(layers)
        if not all(isinstance(layer, Layer) for layer in self._pipeline_layers):
            raise ValueError(
                f"`layers` is {layers!r}; use layers only, with Lambda for a function."
            )

    @property
    def layers(self) -> list[Layer]:
        """The steps, in order."""
        return self._pipeline_layers

    def _base_config(self) -> Config:
        return {"name": self.name}

    def call(self, inputs: Any, training: bool = True, mask: Any = None) -> Any:
        for layer in self.layers:
            takes_mask = mask is not None and "mask" in named_parameters(type(layer).call)
            inputs = layer(inputs, training=training, **({"mask": mask} if takes_mask else {}))
            mask = None  # from here on it travels with the tensors
        return inputs


class RandomColorJitter(RandomImageLayer):
    """In training, changes the brightness, contrast, saturation and hue of each image, in turn.

    Args:
        brightness_factor, contrast_factor, saturation_factor, hue_factor: The `factor` of
            `RandomBrightness`, `RandomContrast`, `RandomSaturation` and `RandomHue`. `None` leaves
            that step out.
    """

    def __init__(
        self,
        value_range: Any = (0, 255),
        brightness_factor: Any = None,
        contrast_factor: Any = None,
        saturation_factor: Any = None,
        hue_factor: Any = None,
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.value_range = checked_value_range(value_range)
        self.brightness_factor, self.contrast_factor = brightness_factor, contrast_factor
        self.saturation_factor, self.hue_factor = saturation_factor, hue_factor
        self._scales_by_range = brightness_factor is not None
        self._steps()

    def _steps(self) -> list[ImageLayer]:
        factors = {
            color.RandomBrightness: self.brightness_factor,
            color.RandomContrast: self.contrast_factor,
            color.RandomSaturation: self.saturation_factor,
            color.RandomHue: self.hue_factor,
        }
        shared: Config = dict(value_range=self.value_range, **_STEP)
        return [kind(factor, **shared) for kind, factor in factors.items() if factor is not None]

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"steps": [step._draw(shape, seed) for step in self._steps()]}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        changes = _planned(self._steps(), shape, drawn)
        return lambda batch: functools.reduce(lambda x, change: change(x), changes, batch)


# Steps only lend their methods. These keep them from using up a name or Python's random state.
_STEP: Config = {"name": "step", "seed": 0}


def _planned(steps: list[ImageLayer], shape: Shape, drawn: Draws) -> list[Change]:
    return [step._plan(shape, own) for step, own in zip(steps, entry(drawn, "steps"), strict=True)]


class _Policy(RandomImageLayer):
    """Picks at random from a fixed list of augmentations.

    Args:
        factor: The strength of all the augmentations: a range within 0 to 1, or `f` for `(0, f)`.
        interpolation: `"bilinear"` or `"nearest"`, for those that move pixels.
    """

    def _set_strength(self, factor: Any, value_range: Any, interpolation: str) -> None:
        self.factor = factor_range("factor", factor)
        self.value_range = checked_value_range(value_range)
        self.interpolation = one_of("interpolation", interpolation, INTERPOLATIONS)

    def _steps(self) -> tuple[list[ImageLayer], list[ImageLayer], list[ImageLayer]]:
        """Those that move pixels, those that remap values, and those that adjust the look."""
        f, values = self.factor, self.value_range
        sampling = dict(interpolation=self.interpolation, **_STEP)
        moves: list[ImageLayer] = [
            geometry.RandomShear(f, f, **sampling),
            geometry.RandomTranslation(f, f, **sampling),
            geometry.RandomRotation(f, **sampling),
        ]
        remaps = [
            color.RandomPosterization(max(1, int(8 * f[1])), values, **_STEP),
            color.Solarization(f, f, values, **_STEP),
            histograms.AutoContrast(values, name="step"),
            histograms.Equalization(values, name="step"),
        ]
        kinds = (
            color.RandomBrightness,
            color.RandomColorDegeneration,
            color.RandomContrast,
            color.RandomSharpness,
        )
        return moves, remaps, [kind(f, values, **_STEP) for kind in kinds]


class RandAugment(_Policy):
    """In training, applies a few of eleven augmentations, chosen anew for each batch.

    They are shear, translation, rotation, brightness, colour, contrast, sharpness, posterization,
    solarization, automatic contrast and equalization.

    Args:
        num_ops: How many are applied, one after another. The same one may come twice.
    """

    _moves_boxes = True

    def __init__(
        self,
        value_range: Any = (0, 255),
        num_ops: int = 2,
        factor: Any = 0.5,
        interpolation: str = "bilinear",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_strength(factor, value_range, interpolation)
        self.num_ops = int(in_range("num_ops", num_ops, 0))

    def _choices(self) -> list[ImageLayer]:
        moves, remaps, looks = self._steps()
        return moves + looks + remaps

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        steps = self._choices()
        picks = random.randint((self.num_ops,), 0, len(steps), seed=seed)
        return {"layer_idxes": picks, "steps": [step._draw(shape, seed) for step in steps]}

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        picks, changes = read(drawn, "layer_idxes"), _planned(self._choices(), shape, drawn)
        return lambda batch: jax.lax.scan(
            lambda x, pick: (jax.lax.switch(pick, changes, x), None), batch, picks
        )[0]


class AugMix(_Policy):
    """In training, blends images with several versions of them, each augmented in its own way.

    The augmentations are those of `RandAugment`. Labels, segmentation masks and boxes stay as they
    are.

    Args:
        num_chains: The number of versions.
        chain_depth: The most augmentations that one version gets.
        alpha: Shapes the random weights of the blend. Larger values make them more even.
        all_ops: Whether brightness, colour, contrast and sharpness are among the augmentations.
    """

    def __init__(
        self,
        value_range: Any = (0, 255),
        num_chains: int = 3,
        chain_depth: int = 3,
        factor: Any = 0.3,
        alpha: float = 1.0,
        all_ops: bool = True,
        interpolation: str = "bilinear",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._set_strength(factor, value_range, interpolation)
        self.num_chains = positive_int("num_chains", num_chains)
        self.chain_depth = positive_int("chain_depth", chain_depth)
        self.alpha, self.all_ops = in_range("alpha", alpha, 1e-30), all_ops

    def _draw(self, shape: Shape, seed: Any) -> Draws:
        return {"seed": seed}  # only the steps that are picked draw, once they run

    def _plan(self, shape: Shape, drawn: Draws) -> Change:
        seed = entry(drawn, "seed")
        moves, remaps, looks = self._steps()
        steps = moves + remaps + (looks if self.all_ops else [])
        weights = random.gamma((self.num_chains,), self.alpha, "float32", seed)
        own_share = random.beta((), self.alpha, self.alpha, "float32", seed)
        picks = random.randint((self.num_chains, self.chain_depth), 0, len(steps) + 1, seed=seed)

        def run(step: ImageLayer, x: Tensor) -> Tensor:
            return step._plan(shape, step._draw(shape, seed))(Batch(x)).images

        branches: list[Any] = [*(functools.partial(run, step) for step in steps), lambda x: x]

        def mix(images: Tensor) -> Tensor:
            def add_chain(total: Tensor, chain: Any) -> Any:
                x, _ = ops.scan(lambda x, i: (ops.switch(i, branches, x), None), images, chain[1])
                return total + chain[0] * x, None

            chains = weights / weights.sum(), picks
            total, _ = ops.scan(add_chain, jnp.zeros_like(images), chains)
            return self._clip(color.blend(total, images, own_share))

        return recolor(mix)
