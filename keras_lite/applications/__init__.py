"""Image classifiers with their published ImageNet weights, and a module for each family."""

from keras_lite.applications import (
    convnext,
    densenet,
    efficientnet,
    efficientnet_v2,
    imagenet_utils,
    inception_resnet_v2,
    inception_v3,
    mobilenet,
    mobilenet_v2,
    mobilenet_v3,
    nasnet,
    resnet,
    resnet50,
    resnet_v2,
    vgg16,
    vgg19,
    xception,
)
from keras_lite.applications.convnext import (
    ConvNeXtBase,
    ConvNeXtLarge,
    ConvNeXtSmall,
    ConvNeXtTiny,
    ConvNeXtXLarge,
)
from keras_lite.applications.densenet import DenseNet121, DenseNet169, DenseNet201
from keras_lite.applications.efficientnet import (
    EfficientNetB0,
    EfficientNetB1,
    EfficientNetB2,
    EfficientNetB3,
    EfficientNetB4,
    EfficientNetB5,
    EfficientNetB6,
    EfficientNetB7,
)
from keras_lite.applications.efficientnet_v2 import (
    EfficientNetV2B0,
    EfficientNetV2B1,
    EfficientNetV2B2,
    EfficientNetV2B3,
    EfficientNetV2L,
    EfficientNetV2M,
    EfficientNetV2S,
)
from keras_lite.applications.inception_resnet_v2 import InceptionResNetV2
from keras_lite.applications.inception_v3 import InceptionV3
from keras_lite.applications.mobilenet import MobileNet
from keras_lite.applications.mobilenet_v2 import MobileNetV2
from keras_lite.applications.mobilenet_v3 import MobileNetV3Large, MobileNetV3Small
from keras_lite.applications.nasnet import NASNetLarge, NASNetMobile
from keras_lite.applications.resnet import ResNet50, ResNet101, ResNet152
from keras_lite.applications.resnet_v2 import ResNet50V2, ResNet101V2, ResNet152V2
from keras_lite.applications.vgg16 import VGG16
from keras_lite.applications.vgg19 import VGG19
from keras_lite.applications.xception import Xception
from keras_lite.core import registry as _registry

__all__ = [
    "ConvNeXtBase", "ConvNeXtLarge", "ConvNeXtSmall", "ConvNeXtTiny", "ConvNeXtXLarge",
    "DenseNet121", "DenseNet169", "DenseNet201", "EfficientNetB0", "EfficientNetB1",
    "EfficientNetB2", "EfficientNetB3", "EfficientNetB4", "EfficientNetB5", "EfficientNetB6",
    "EfficientNetB7", "EfficientNetV2B0", "EfficientNetV2B1", "EfficientNetV2B2",
    "EfficientNetV2B3", "EfficientNetV2L", "EfficientNetV2M", "EfficientNetV2S",
    "InceptionResNetV2", "InceptionV3", "MobileNet", "MobileNetV2", "MobileNetV3Large",
    "MobileNetV3Small", "NASNetLarge", "NASNetMobile", "ResNet101", "ResNet101V2", "ResNet152",
    "ResNet152V2", "ResNet50", "ResNet50V2", "VGG16", "VGG19", "Xception", "convnext", "densenet",
    "efficientnet", "efficientnet_v2", "imagenet_utils", "inception_resnet_v2", "inception_v3",
    "mobilenet", "mobilenet_v2", "mobilenet_v3", "nasnet", "resnet", "resnet50", "resnet_v2",
    "vgg16", "vgg19", "xception",
]  # fmt: skip

# A Lambda layer may hold a family's `preprocess_input`.
for _family in filter(str.islower, __all__):
    _registry.publish(f"{__name__}.{_family}", names=["preprocess_input"])
