"""Image preprocessing and augmentation."""

from keras_lite.layers.image.boxes import MaxNumBoundingBoxes
from keras_lite.layers.image.color import (
    RandomBrightness,
    RandomColorDegeneration,
    RandomContrast,
    RandomGaussianBlur,
    RandomGrayscale,
    RandomHue,
    RandomInvert,
    RandomPosterization,
    RandomSaturation,
    RandomSharpness,
    Solarization,
)
from keras_lite.layers.image.geometry import (
    RandomElasticTransform,
    RandomFlip,
    RandomPerspective,
    RandomRotation,
    RandomShear,
    RandomTranslation,
    RandomZoom,
)
from keras_lite.layers.image.histograms import (
    AutoContrast,
    ContrastLimitedAdaptiveHistogramEqualization,
    Equalization,
)
from keras_lite.layers.image.mixing import CutMix, MixUp, Mosaic, RandomErasing
from keras_lite.layers.image.policies import AugMix, Pipeline, RandAugment, RandomColorJitter
from keras_lite.layers.image.rescaling import Rescaling
from keras_lite.layers.image.sizes import CenterCrop, RandomCrop, Resizing

__all__ = [
    "AugMix", "AutoContrast", "CenterCrop", "ContrastLimitedAdaptiveHistogramEqualization",
    "CutMix", "Equalization", "MaxNumBoundingBoxes", "MixUp", "Mosaic", "Pipeline", "RandAugment",
    "RandomBrightness", "RandomColorDegeneration", "RandomColorJitter", "RandomContrast",
    "RandomCrop", "RandomElasticTransform", "RandomErasing", "RandomFlip", "RandomGaussianBlur",
    "RandomGrayscale", "RandomHue", "RandomInvert", "RandomPerspective", "RandomPosterization",
    "RandomRotation", "RandomSaturation", "RandomSharpness", "RandomShear", "RandomTranslation",
    "RandomZoom", "Rescaling", "Resizing", "Solarization",
]  # fmt: skip
