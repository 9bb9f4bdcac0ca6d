"""Drawing anything that is known on triangles into a texture."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.image.sampling import fill_outward
from facemap_core.render.raster import rasterise_uvs
from facemap_core.texturing.charts import centres

Shader = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Values (N, C) at places given by a triangle (N,) and its weights (N, 3). A row of NaN means "not known here"."""

_BAND_SAMPLES = 1 << 18
_LARGEST_SUPERSAMPLED = 1024
_CENTRE_SHARE = 0.01
_SHARPENING_ROUNDS = 3


def samples_per_side(size: int) -> int:
    return 2 if size <= _LARGEST_SUPERSAMPLED else 1


def bake(
    uvs: np.ndarray, size: int, shader: Shader, channels: int, ranks: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A (size, size, channels) image of `shader` over triangles with `uvs` (T, 3, 2), and each texel's coverage.

    Where triangles overlap, the one with the highest rank is drawn. With several `ranks`, the winners are averaged.
    """
    fine = samples_per_side(size)
    width, rows = size * fine, max(_BAND_SAMPLES // (size * fine * fine), 1)
    heights = uvs[..., 1] * size
    lowest, highest = heights.min(axis=1), heights.max(axis=1)

    def band(top: int) -> np.ndarray:
        count = min(rows, size - top)
        sums = np.zeros((count + 2, size + 2, channels + 1), np.float32)
        faces = np.flatnonzero((highest >= top) & (lowest <= top + count)).astype(np.int32)
        local = np.dstack([uvs[faces, :, 0], (heights[faces] - top) / count]).reshape(-1, 2)
        corners, drawn = np.arange(len(local)).reshape(-1, 3), np.full(1, -1)
        for rank in ranks:
            fragments = rasterise_uvs(local, corners, width, count * fine, np.repeat(rank[faces], 3))
            pixels = np.flatnonzero(fragments.covered & (fragments.triangle != drawn))
            drawn = fragments.triangle
            values = shader(faces[drawn.ravel()[pixels]], fragments.weights.reshape(-1, 3).take(pixels, axis=0))
            y, x = np.divmod(pixels, width)
            _splat(sums, (x + 0.5) / fine, (y + 0.5) / fine, values, 1.0)
        return sums

    total = np.zeros((size + 2, size + 2, channels + 1), np.float32)
    tops = range(0, size, rows)
    for top, sums in zip(tops, parallel_map(band, tops), strict=True):
        total[top : top + len(sums)] += sums
    # A triangle too small to hold a sample still gets its own value.
    x, y = np.ascontiguousarray(np.clip(centres(uvs), 0, 1).T * size, float)
    values = shader(np.arange(len(uvs), dtype=np.int32), np.full((len(uvs), 3), 1 / 3, np.float32))
    _splat(total, x, y, values, _CENTRE_SHARE)
    weights = total[1:-1, 1:-1, -1:]
    return total[1:-1, 1:-1, :-1] / np.maximum(weights, 1e-12), weights[..., 0] / fine**2


def finish(means: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The texels whose bilinear blend best fits what was baked, padded outward.

    Supersampling leaves each texel the tent-weighted mean around it. The least-squares fit is that, undone by the
    tent's overlap with its neighbours, (1 4 1) / 6; a few rounds of adding back the residue get close.
    """
    texels = means
    if samples_per_side(len(means)) > 1:
        # Texels well outside a chart may touch another's, so they take no part.
        taps, mask = np.array([1, 4, 1], np.float32) / 6, (support > 0.2)[..., None].astype(np.float32)

        def blurred(image: np.ndarray) -> np.ndarray:
            return np.atleast_3d(cv2.sepFilter2D(image, -1, taps, taps, borderType=cv2.BORDER_CONSTANT))

        scale = mask / np.maximum(blurred(mask), 1e-6)
        for _ in range(_SHARPENING_ROUNDS):
            texels = texels + 1.4 * (means * mask - blurred(texels * mask) * scale)
        # Ringing must not swamp a dark texel that lies beside a bright one.
        texels = np.where(means > 0, np.maximum(texels, 0.3 * means), means)
    return fill_outward(texels, support > 1e-6)


def as_normal_map(values: np.ndarray) -> np.ndarray:
    """Values whose first three channels, filtering having shortened them, are unit normals again."""
    vectors = values[..., :3] - np.float32(0.5)
    vectors[..., 2] = np.maximum(vectors[..., 2], 1e-6)
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.concatenate([0.5 + 0.5 * vectors / lengths, values[..., 3:]], axis=-1)


@kernel
def _splat(sums: np.ndarray, xs: np.ndarray, ys: np.ndarray, values: np.ndarray, share: float) -> None:
    """Add each value to the four texels around it. `sums` has a border of one texel, and the weights come last."""
    channels = values.shape[1]
    for i in range(len(values)):
        if np.isnan(values[i, 0]):
            continue
        left, top = int(xs[i] + 0.5), int(ys[i] + 0.5)
        fx, fy = xs[i] + 0.5 - left, ys[i] + 0.5 - top
        for down in range(2):
            for across in range(2):
                weight = share * (fx if across else 1 - fx) * (fy if down else 1 - fy)
                if weight > 0:
                    for c in range(channels):
                        sums[top + down, left + across, c] += weight * values[i, c]
                    sums[top + down, left + across, channels] += weight
