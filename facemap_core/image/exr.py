"""OpenEXR images."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

import numpy as np

from facemap_core.base.limits import check_file_size, check_pixel_count

MAGIC = b"v/1\x01"
_QUIET = threading.Lock()


def exr_size(data: bytes) -> tuple[int, int]:
    """Width and height, once the header is known to be within the limits."""
    import OpenEXR

    sizes, values = [], 0
    with _quiet():
        parts = OpenEXR.File(io.BytesIO(data), header_only=True).parts
    for part in parts:
        low, high = part.header["dataWindow"]
        sizes.append((int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1))
        check_pixel_count(*sizes[-1])
        values += sizes[-1][0] * sizes[-1][1] * len(part.header["channels"])
    check_file_size(4 * values, "unpacked, it")
    return sizes[0]


def decode_exr(data: bytes) -> np.ndarray:
    """Grey, RGB or RGBA as (H, W, C), in the file's own float type. Of a render's layers, the combined one."""
    import OpenEXR

    exr_size(data)
    with _quiet():
        channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    layers = [name[:-1] for name in channels if name[-1] == "R" and {name[:-1] + c for c in "GB"} <= set(channels)]
    if layers:
        layer = min(layers, key=lambda name: (name != "", "combined" not in name.lower()))
        names = [layer + channel for channel in "RGBA" if layer + channel in channels]
    else:
        names = ["Y" if "Y" in channels else min(channels)]
    values = np.dstack([channels[name].pixels for name in names])
    return np.nan_to_num(values if values.dtype.kind == "f" else values.astype(np.float32), posinf=65504, neginf=0)


@contextmanager
def _quiet() -> Iterator[None]:
    """The library prints what it finds wrong, from Python and from C, and has no setting for that."""
    with _QUIET, redirect_stdout(io.StringIO()), ExitStack() as undo:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123  # a window may have no stderr
            undo.callback(os.close, stderr := os.dup(2))
            undo.callback(os.dup2, stderr, 2)
            os.dup2(nowhere.fileno(), 2)
        yield


def encode_exr(values: np.ndarray) -> bytes:
    import OpenEXR

    names = "Y" if values.shape[2] == 1 else "RGBA"[: values.shape[2]]
    channels = {name: np.ascontiguousarray(values[..., index]) for index, name in enumerate(names)}
    stream = io.BytesIO()
    OpenEXR.File({"type": OpenEXR.scanlineimage, "compression": OpenEXR.ZIP_COMPRESSION}, channels).write(stream)
    return stream.getvalue()
