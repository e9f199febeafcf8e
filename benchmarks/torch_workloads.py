"""The race's workloads in PyTorch: fused Adam, channels-last, fused RNNs and packed sequences."""

import io
import os
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch_networks import Residual, mobilenet_v2, resnet50
from workloads import CLASSES, HEADS, VOCABULARY, Workload, data, pooled_side


class StepMean(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.mean(1)


class LastState(nn.Module):
    def __init__(self, rnn: nn.RNNBase) -> None:
        super().__init__()
        self.embedding, self.rnn = nn.Embedding(VOCABULARY, rnn.input_size), rnn

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        if not self.rnn.bidirectional:
            return self.rnn(self.embedding(ids))[0][:, -1]
        pack = nn.utils.rnn.pack_padded_sequence
        packed = pack(ids, (ids != 0).sum(1).cpu(), batch_first=True, enforce_sorted=False)
        _, (last, _) = self.rnn(packed._replace(data=self.embedding(packed.data)))
        return torch.cat([last[0], last[1]], 1)


class CausalAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.project(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        return self.mix(attended.transpose(1, 2).flatten(2))


def _conv_unit(width: int, separable: bool) -> list[nn.Module]:
    convs = [
        nn.Conv2d(width, width, 3, padding=1, groups=width if separable else 1, bias=not separable)
    ]
    convs += [nn.Conv2d(width, width, 1)] if separable else []
    return [*convs, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


def _features(workload: Workload) -> tuple[list[nn.Module], int]:
    """The layers before the last one, and the width that they end in."""
    name, width, shape = workload.model, workload.width, workload.shape
    layers: list[nn.Module] = []
    match name:
        case "ResNet50":
            return resnet50()
        case "MobileNetV2":
            return mobilenet_v2()
        case "mlp":
            return [nn.Linear(shape[0], width), nn.ReLU(inplace=True)], width
        case "cnn":
            for channels in [(shape[-1], width), (width, 2 * width)]:
                layers += [nn.Conv2d(*channels, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
            return [*layers, nn.Flatten(), nn.Dropout(0.5)], pooled_side(
                pooled_side(shape[0])
            ) ** 2 * 2 * width
        case "resnet" | "separable":
            for _ in range(2):
                units = [_conv_unit(width, name == "separable") for _ in range(2)]
                layers.append(Residual(*units[0], *units[1]))
            return [
                nn.Conv2d(shape[-1], width, 3, padding=1),
                *layers,
                nn.AdaptiveAvgPool2d(1),
                nn.Flatten(),
            ], width
        case "lstm" | "gru":
            return [LastState(getattr(nn, name.upper())(width, width, batch_first=True))], width
        case "bilstm_masked":
            return [LastState(nn.LSTM(width, width, bidirectional=True))], 2 * width
        case "transformer":
            for _ in range(2):
                layers += [Residual(CausalAttention(width)), nn.LayerNorm(width)]
                layers += [
                    Residual(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
                ]
                layers += [nn.LayerNorm(width)]
            return [nn.Embedding(VOCABULARY, width), *layers, StepMean()], width
    return [nn.Embedding(workload.ids, width), StepMean()], width


def _model(workload: Workload) -> nn.Module:
    layers, width = _features(workload)
    return nn.Sequential(*layers, nn.Linear(width, CLASSES))


def onnx_epoch(workload: Workload) -> Callable[[], object]:
    """What runs one epoch of inference on images in ONNX Runtime, with all its optimizations."""
    import onnxruntime

    batches = np.split(data(workload)[0].transpose(0, 3, 1, 2).copy(), workload.steps)
    example, file = (torch.from_numpy(batches[0]),), io.BytesIO()
    torch.onnx.export(_model(workload).eval(), example, file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()  # its default can miss a virtual machine's cores
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return lambda: [session.run(None, {"x": batch}) for batch in batches]


def torch_epoch(workload: Workload, compiled: bool = False) -> Callable[[], object]:
    """Build the model and return what runs one epoch."""
    device, (x, y) = "cuda" if torch.cuda.is_available() else "cpu", data(workload)
    model = _model(workload).to(device, memory_format=torch.channels_last)
    if compiled:
        model.compile()

    def logits(batch: np.ndarray) -> torch.Tensor:
        inputs = torch.from_numpy(batch).to(device)
        return model(inputs.permute(0, 3, 1, 2) if inputs.ndim == 4 else inputs)

    if workload.task != "fit":
        batches = np.split(x, workload.steps)
        model.eval()
        return torch.inference_mode()(lambda: [logits(batch).cpu().numpy() for batch in batches])
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    rng, y = np.random.default_rng(0), y.astype(np.int64)

    def epoch() -> list[float]:
        total, correct = torch.zeros((), device=device), torch.zeros((), device=device)
        for rows in np.split(rng.permutation(len(x)), workload.steps):
            outputs, labels = logits(x[rows]), torch.from_numpy(y[rows]).to(device)
            loss = nn.functional.cross_entropy(outputs, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
            correct += (outputs.argmax(1) == labels).sum()
        return [total.item() / workload.steps, correct.item() / len(x)]

    return epoch
