"""The UNet in torch, and its trip to ONNX and back. Only training imports this."""

from __future__ import annotations

import io
import warnings
from itertools import pairwise

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import nn

from facemap_core.base.errors import InputError
from facemap_core.importance.chart import SIZE
from facemap_core.importance.learned import DISTORTIONS

INPUTS = 11  # a chart's three features, then its positional encoding
_WIDTHS = (32, 64, 128, 256)
_GROUPS = 8


def _block(first: nn.Conv2d) -> nn.Sequential:
    width = first.out_channels
    second = nn.Conv2d(width, width, 3, padding=1)
    return nn.Sequential(
        first, nn.GroupNorm(_GROUPS, width), nn.ReLU(), second, nn.GroupNorm(_GROUPS, width), nn.ReLU()
    )


class UNet(nn.Module):
    """(N, INPUTS, 512, 512) to (N, 5, 256, 256) logarithms of gains."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.stem = _block(nn.Conv2d(INPUTS, _WIDTHS[0], 4, stride=2, padding=1))
        self.down = nn.ModuleList(_block(nn.Conv2d(fine, coarse, 3, padding=1)) for fine, coarse in steps)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in reversed(steps))
        self.up = nn.ModuleList(_block(nn.Conv2d(2 * fine, fine, 3, padding=1)) for fine, _ in reversed(steps))
        self.head = nn.Conv2d(_WIDTHS[0], len(DISTORTIONS), 1)
        # Small, but not 0: the layers below learn nothing through a head that has no direction yet.
        weights, bias = (parameter.data for parameter in self.head.parameters())
        weights.normal_(0, 0.02).sub_(weights.mean(dim=1, keepdim=True))
        bias.zero_()
        # Skin detail is faint beside the encoding, and would take long to be noticed: start with filters that see it.
        filters, bias = (parameter.data for parameter in self.stem[0].parameters())
        filters[:, :2] -= filters[:, :2].mean(dim=(2, 3), keepdim=True)
        filters *= torch.tensor([10, 60] + [0.1] * (INPUTS - 2))[:, None, None]
        bias.zero_()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast(inputs.device.type, enabled=False):  # bfloat16 would round faint skin detail away
            filtered = self.stem[0](inputs)
        levels = [self.stem[1:](filtered)]
        for block in self.down:
            levels.append(block(nn.functional.max_pool2d(levels[-1], 2)))
        result = levels.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            finer = nn.functional.interpolate(narrow(result), scale_factor=2.0, mode="nearest")
            result = block(torch.cat([levels.pop(), finer], 1))
        return self.head(result)


def to_onnx(network: UNet) -> bytes:
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but OpenCV reads its graphs
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, INPUTS, SIZE, SIZE),),
            stream,
            input_names=["chart"],
            output_names=["log_gains"],
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,  # keeps every weight under its own name, for from_onnx
            keep_initializers_as_inputs=True,  # and keeps equal weights apart
        )
    return stream.getvalue()


def from_onnx(data: bytes) -> UNet:
    network = UNet()
    try:
        tensors = onnx.load_from_string(data).graph.initializer
        network.load_state_dict({tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in tensors})
    except (DecodeError, RuntimeError):
        raise InputError("its network is not this UNet; start from a file that `facemap3d train` wrote") from None
    return network
