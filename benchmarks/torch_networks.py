"""Keras's ResNet50 and MobileNetV2 in PyTorch, up to the pooled features."""

import torch
from torch import nn


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


def _unit(channels: int, filters: int, size: int, stride: int = 1, **options: int) -> nn.Module:
    conv = nn.Conv2d(channels, filters, size, stride, size // 2, **options)
    return nn.Sequential(conv, nn.BatchNorm2d(filters))


class Bottleneck(nn.Module):
    """As in Keras, the first convolution has the stride."""

    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *(_unit(channels, width, 1, stride), nn.ReLU(inplace=True)),
            *(_unit(width, width, 3), nn.ReLU(inplace=True)),
            _unit(width, 4 * width, 1),
        )
        keeps_shape = channels == 4 * width
        self.shortcut = nn.Identity() if keeps_shape else _unit(channels, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.branch(x) + self.shortcut(x))


def resnet50() -> tuple[list[nn.Module], int]:
    layers, channels = [_unit(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, count, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(count):
            layers.append(Bottleneck(channels, width, 1 if i else stride))
            channels = 4 * width
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()], channels


def mobilenet_v2() -> tuple[list[nn.Module], int]:
    def clamped(*sizes: int, groups: int = 1) -> list[nn.Module]:
        return [_unit(*sizes, groups=groups, bias=False), nn.ReLU6(inplace=True)]

    layers, channels = clamped(3, 32, 3, 2), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for filters, count, stride in stages:
        for i in range(count):
            wide = channels if filters == 16 else 6 * channels
            block = clamped(channels, wide, 1) if wide > channels else []
            block += clamped(wide, wide, 3, 1 if i else stride, groups=wide)
            block.append(_unit(wide, filters, 1, bias=False))
            layers.append((Residual if i else nn.Sequential)(*block))
            channels = filters
    return [*layers, *clamped(channels, 1280, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()], 1280
