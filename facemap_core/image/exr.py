"""OpenEXR images."""

from __future__ import annotations

import io

import numpy as np

MAGIC = b"v/1\x01"


def decode_exr(data: bytes) -> np.ndarray:
    """Grey, RGB or RGBA as (H, W, C), in the file's own float type."""
    import OpenEXR

    try:
        channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    except RuntimeError as error:
        raise ValueError(str(error)) from None
    names = [name for name in "RGBA" if name in channels] if "G" in channels else list(channels)[:1]
    values = np.dstack([channels[name].pixels for name in names])
    return np.nan_to_num(values if values.dtype.kind == "f" else values.astype(np.float32), posinf=65504, neginf=0)


def encode_exr(values: np.ndarray) -> bytes:
    import OpenEXR

    names = "Y" if values.shape[2] == 1 else "RGBA"[: values.shape[2]]
    channels = {name: np.ascontiguousarray(values[..., index]) for index, name in enumerate(names)}
    stream = io.BytesIO()
    OpenEXR.File({"type": OpenEXR.scanlineimage, "compression": OpenEXR.ZIP_COMPRESSION}, channels).write(stream)
    return stream.getvalue()
