"""The learned map: site scores, raised or lowered by what a UNet sees on this head. It runs without torch."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes
from facemap_core.importance.chart import MAP_SIZE, Chart, network_inputs
from facemap_core.importance.sites import SITES
from facemap_core.importance.spread import FLOOR, spread_scores

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("unet.zip")
DISTORTIONS = ("smooth", "noise", "simplify", "jpeg", "blur")
"""The network's outputs, in order."""
CHANNELS = {"geometry": slice(0, 3), "texture": slice(3, 5), "overall": slice(0, 5)}
LARGEST_LOG_GAIN = 1.5

_CARD, _NETWORK = "model.json", "network.onnx"
_MOST_BYTES = 64 * 2**20
_WAY_OUT = "give a file that `facemap3d train` wrote"

SiteScores = Mapping[str, Mapping[str, float]]
"""For each kind of map, each site's visibility in JOD."""


@dataclass(frozen=True, eq=False)
class SaliencyModel:
    network: bytes = field(repr=False)  # ONNX: a chart's inputs to the logarithm of a gain for each distortion
    scores: SiteScores  # what the gains multiply
    training: Mapping[str, Any] = field(default_factory=dict)  # how it was made; nothing depends on it
    name: str = "the saliency model"

    @classmethod
    def read(cls, path: Path = SHIPPED) -> SaliencyModel:
        with naming(path):
            data = read_bytes(path)
            try:
                archive = zipfile.ZipFile(io.BytesIO(data))
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise InputError(f"it unpacks to more than {_MOST_BYTES >> 20} MiB; {_WAY_OUT}")
                card = json.loads(archive.read(_CARD))
                if card["version"] != FORMAT_VERSION:
                    raise InputError(f"this model is of format version {card['version']!r:.20}; upgrade facemap3d")
                scores = {kind: _checked(card["scores"][kind]) for kind in CHANNELS}
                return cls(archive.read(_NETWORK), scores, card.get("training", {}), str(path))
            except InputError:
                raise
            except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, RuntimeError, EOFError):
                raise InputError(f"this is no saliency model, or a damaged one; {_WAY_OUT}") from None

    def encode(self) -> bytes:
        stream = io.BytesIO()
        card = {"version": FORMAT_VERSION, "scores": self.scores, "training": self.training}
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_CARD), json.dumps(card, indent=1))
            archive.writestr(zipfile.ZipInfo(_NETWORK), self.network)
        return stream.getvalue()

    def log_gains(self, chart: Chart) -> np.ndarray:
        """(5, MAP_SIZE, MAP_SIZE): how much more visible each distortion is on this head than on a typical one."""
        try:
            network = cv2.dnn.readNetFromONNX(np.frombuffer(self.network, np.uint8))
            network.setInput(network_inputs(chart.features))
            result = network.forward()
        except cv2.error:
            result = np.empty(0)
        if result.shape != (1, len(DISTORTIONS), MAP_SIZE, MAP_SIZE) or not np.isfinite(result).all():
            raise InputError(f"the network in {self.name} does not give a saliency map; {_WAY_OUT}")
        return np.clip(result[0], -LARGEST_LOG_GAIN, LARGEST_LOG_GAIN)


def adapted(interpolated: np.ndarray, log_gains: np.ndarray, kind: str) -> np.ndarray:
    """An interpolated map (N,) under the `log_gains` (N, 5) at its points, with the same floor and the same peak."""
    excess = np.maximum(interpolated - FLOOR, 0)
    gained = excess * np.exp(log_gains[:, CHANNELS[kind]]).mean(axis=1)
    return np.minimum(FLOOR + gained * (excess.max() / max(gained.max(), 1e-30)), 1).astype(np.float32)


def spread_on_chart(chart: Chart, scores: Mapping[str, float]) -> np.ndarray:
    """(MAP_SIZE, MAP_SIZE) site scores, interpolated, in JOD."""
    shares = spread_scores(chart.points.reshape(-1, 3), chart.face, scores)
    return shares.reshape(MAP_SIZE, MAP_SIZE) * np.float32(max(scores.values()))


def _checked(scores: Mapping[str, float]) -> dict[str, float]:
    values = {name: float(value) for name, value in dict(scores).items()}
    if not (values.keys() <= SITES.keys() and np.isfinite(list(values.values())).all() and max(values.values()) > 0):
        raise ValueError("these are no site scores")
    return values
