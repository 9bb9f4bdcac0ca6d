"""Block compression in the manner of Basis Universal's ETC1S.

Each 4 × 4 block has one 5:5:5 colour and one contrast, and each texel picks one of four brightnesses. Both the blocks'
colours and their patterns come from small codebooks, which is where the quality goes.
"""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import kernel

# ETC1's eight contrasts, as the small and the large change in brightness.
_CONTRASTS = np.array([(2, 8), (5, 17), (9, 29), (13, 42), (18, 60), (24, 80), (33, 106), (47, 183)], np.float32)
_STEPS = np.column_stack([-_CONTRASTS[:, ::-1], _CONTRASTS])
_TRAINING_BLOCKS, _ROUNDS, _CHUNK = 20_000, 6, 8192


def block_compressed(rgb: np.ndarray, colours: int, patterns: int, seed: int) -> np.ndarray:
    """8-bit RGB after compression with codebooks of these sizes."""
    random, (height, width) = np.random.default_rng(seed), rgb.shape[:2]
    padded = np.pad(rgb, ((0, -height % 4), (0, -width % 4), (0, 0)), mode="edge")
    keys, detail = _blocks(padded)

    counts = np.bincount(keys)
    used = np.flatnonzero(counts)
    endpoints = np.column_stack([used >> 13, used >> 8 & 31, used >> 3 & 31, used & 7]).astype(np.float32)
    book = _codebook(endpoints, np.sqrt(counts[used]), colours, random).round()
    chosen = np.zeros((len(counts), 4), np.intp)
    chosen[used] = book[_nearest(endpoints, book)]
    base, contrast = np.hsplit(chosen[keys], [3])

    detail /= _CONTRASTS[contrast, 1]
    sample = detail[random.integers(len(detail), size=_TRAINING_BLOCKS)]
    selectors = np.digitize(_codebook(sample, np.ones(len(sample)), patterns, random), (-0.5, 0, 0.5))
    pattern = _nearest(detail, (_STEPS[1] / _CONTRASTS[1, 1])[selectors])
    _decode(base << 3 | base >> 2, contrast[:, 0].copy(), selectors, pattern, padded)
    return padded[:height, :width]


def _codebook(vectors: np.ndarray, weights: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Weighted k-means."""
    book = vectors[random.choice(len(vectors), min(size, len(vectors)), replace=False, p=weights / weights.sum())]
    for _ in range(_ROUNDS):
        entry = _nearest(vectors, book)
        totals = np.bincount(entry, weights, len(book))
        sums = np.column_stack([np.bincount(entry, column * weights, len(book)) for column in vectors.T])
        book[totals > 0] = sums[totals > 0] / totals[totals > 0, None]
    return book


def _nearest(vectors: np.ndarray, book: np.ndarray) -> np.ndarray:
    halves = (book * book).sum(axis=1) / 2
    chunks = (vectors[start : start + _CHUNK] for start in range(0, len(vectors), _CHUNK))
    return np.concatenate([(chunk @ book.T - halves).argmax(axis=1) for chunk in chunks])


@kernel
def _blocks(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each block's colour and contrast as one number, and its texels' brightnesses around their mean."""
    across = rgb.shape[1] // 4
    keys = np.zeros(rgb.shape[0] // 4 * across, np.int64)
    detail = np.zeros((len(keys), 16), np.float32)
    for block in range(len(keys)):
        top, left, mean = block // across * 4, block % across * 4, 0.0
        for channel in range(3):
            total = 0.0
            for texel in range(16):
                value = rgb[top + texel // 4, left + texel % 4, channel]
                total += value
                detail[block, texel] += value / 3
            keys[block] = keys[block] << 5 | int(total / 16 * 31 / 255 + 0.5)
            mean += total / 48
        for texel in range(16):
            detail[block, texel] -= mean
        best, least = 0, np.inf
        for contrast in range(8):
            error = 0.0
            for texel in range(16):
                size = abs(detail[block, texel])
                error += min((size - _CONTRASTS[contrast, 0]) ** 2, (size - _CONTRASTS[contrast, 1]) ** 2)
            if error < least:
                best, least = contrast, error
        keys[block] = keys[block] << 3 | best
    return keys, detail


@kernel
def _decode(
    base: np.ndarray, contrast: np.ndarray, selectors: np.ndarray, pattern: np.ndarray, rgb: np.ndarray
) -> None:
    across = rgb.shape[1] // 4
    for block in range(len(base)):
        top, left = block // across * 4, block % across * 4
        for texel in range(16):
            step = _STEPS[contrast[block], selectors[pattern[block], texel]]
            for channel in range(3):
                rgb[top + texel // 4, left + texel % 4, channel] = min(max(base[block, channel] + step, 0), 255)
