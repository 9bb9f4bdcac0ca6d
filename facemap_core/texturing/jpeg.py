"""Standard JPEG whose quality varies across the picture.

A JPEG has one quantiser for all its blocks. But an encoder may round each block's coefficients as it likes, and here
each trades bits for error at its own rate (Ramchandran and Vetterli's trellis). libjpeg then gets the pixels that
those coefficients decode to, finds the same coefficients again, and writes them.
"""

from __future__ import annotations

import io

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from facemap_core.base.kernels import kernel, over_range
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.texels import resized

_V, _U = np.divmod(np.arange(64), 8)
_ZIGZAG = np.lexsort((np.where((_U + _V) % 2, _V, _U), _U + _V))
_COSINES = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / np.r_[8**0.5, [2] * 7][:, None]
_DCT = np.kron(_COSINES, _COSINES)[_ZIGZAG].astype(np.float32)
# Pillow's own conversion rounds down, which tints the picture.
_TO_YCBCR = np.array([[0.299, 0.587, 0.114, 0], [-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]])
_COARSENING = 1 + 0.08 * (_U**2 + _V**2)  # the eye, and mipmaps, forgive fine errors
_CHROMA_STEP = 0.5
_BIT_PRICE = 0.12  # in squared steps, where the weight is 1


class JpegCoder:
    suffix = ".jpg"

    def __init__(self, texels: np.ndarray, weights: np.ndarray, is_colour: bool, source: EncodedImage) -> None:
        """`texels` are 8-bit grey or RGB. `weights` is a map of any size, near 1 where the picture matters."""
        self.height, self.width, channels = texels.shape
        self.halved = is_colour and channels == 3
        self.source_tables = np.zeros((2, 64))
        if source.mime == "image/jpeg":
            earlier = JpegImagePlugin.JpegImageFile(io.BytesIO(source.data))
            same_grid = JpegImagePlugin.get_sampling(earlier) == (2 if self.halved else 0)
            for number, table in list(earlier.quantization.items())[: 2 if same_grid else 1]:
                self.source_tables[min(number, 1)] = table
        padded = cv2.copyMakeBorder(texels, 0, -self.height % 16, 0, -self.width % 16, cv2.BORDER_REPLICATE)
        values = cv2.transform(padded.astype(np.float32), _TO_YCBCR) if channels == 3 else padded[..., None]
        self.planes = []
        for channel in range(channels):
            plane, shrink = values[..., channel].astype(np.float32) - 128, 2 if channel and self.halved else 1
            rows, columns = (side // (8 * shrink) for side in plane.shape)
            blocks = resized(plane, 8 * columns, 8 * rows).reshape(rows, 8, columns, 8).swapaxes(1, 2)
            prices = _BIT_PRICE / resized(weights, columns, rows).ravel()
            self.planes.append((blocks.reshape(-1, 64) @ _DCT.T, prices, rows, shrink))

    def encode(self, step: float) -> bytes:
        """`step` is the quantiser's, in 8-bit levels, for the coarsest detail."""
        chroma = _CHROMA_STEP if self.halved else 1
        wanted = np.outer([step, step * chroma], _COARSENING)
        # A source JPEG's own steps reproduce it exactly, where finer ones would cost more and err.
        tables = np.clip(np.where(wanted < 1.5 * self.source_tables, self.source_tables, np.round(wanted)), 1, 255)
        planes = []
        for channel, (coefficients, prices, rows, shrink) in enumerate(self.planes):
            table, ideal = (both[min(channel, 1), _ZIGZAG] for both in (tables, wanted))
            chosen = np.zeros_like(coefficients)
            over_range(_round_blocks, len(chosen), coefficients, table, (table / ideal) ** 2, prices, chosen)
            plane = (chosen @ _DCT).reshape(rows, -1, 8, 8).swapaxes(1, 2).reshape(8 * rows, -1)
            plane = cv2.add(plane, 128, dtype=cv2.CV_8U)
            plane = cv2.resize(plane, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_NEAREST)
            planes.append(Image.fromarray(plane[: self.height, : self.width]))
        stream = io.BytesIO()
        Image.merge("YCbCr" if len(planes) == 3 else "L", planes).save(
            stream,
            "JPEG",
            qtables=[table.astype(int).tolist() for table in tables[: len(planes)]],
            subsampling=2 if self.halved else 0,
            progressive=True,
        )
        return stream.getvalue()


@kernel
def _round_blocks(
    start: int,
    stop: int,
    coefficients: np.ndarray,
    table: np.ndarray,
    stakes: np.ndarray,
    prices: np.ndarray,
    out: np.ndarray,
) -> None:
    """Choose each block's levels for the least squared error, in steps times `stakes`, plus its price for each bit."""
    places, levels, previous = np.zeros(64, np.int64), np.zeros(64), np.zeros(64, np.int64)
    costs, run_bits = np.zeros(64), np.zeros(64)
    for run in range(64):
        run_bits[run] = 1.0 + 1.5 * np.log2(1.0 + run)
    for block in range(start, stop):
        out[block, 0] = np.rint(coefficients[block, 0] / table[0]) * table[0]
        price, count, last, cheapest = prices[block], 1, 0, 0.0
        for place in range(1, 64):
            size = abs(coefficients[block, place]) / table[place]
            if size < 0.55:
                continue
            costs[count], nearest = np.inf, np.rint(size)
            bits = int(np.log2(nearest)) + 1
            for shorter in range(bits, 0, -1):  # the nearest level, then the largest one of each shorter code
                level = min(nearest, 2.0**shorter - 1)
                own = stakes[place] * ((size - level) ** 2 - size**2) + price * 2 * shorter
                if own >= 0:
                    continue
                for before in range(count):
                    cost = costs[before] + own + price * run_bits[place - places[before] - 1]
                    if cost < costs[count]:
                        costs[count], levels[count], previous[count] = cost, level, before
            if costs[count] < np.inf:
                places[count] = place
                if costs[count] < cheapest:
                    last, cheapest = count, costs[count]
                count += 1
        while last:
            place = places[last]
            out[block, place] = np.sign(coefficients[block, place]) * levels[last] * table[place]
            last = previous[last]
