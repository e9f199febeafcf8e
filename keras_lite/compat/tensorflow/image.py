"""`tf.image`. Images have their channels last, and most ops take one image or a batch."""

from keras_lite.compat.tensorflow import (
    _image_boxes,
    _image_colors,
    _image_files,
    _image_measures,
    _image_random,
    _image_sizes,
)

_PARTS = (_image_boxes, _image_colors, _image_files, _image_measures, _image_random, _image_sizes)
__all__ = [name for part in _PARTS for name in part.__all__]
globals().update({name: getattr(part, name) for part in _PARTS for name in part.__all__})
