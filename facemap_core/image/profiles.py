"""ICC profiles."""

from __future__ import annotations

import io

import cv2
import numpy as np
from PIL import Image, ImageCms

from facemap_core.base.errors import InputError

Transform = ImageCms.ImageCmsTransform
_PROBE = (np.indices((16, 16, 16)).T.reshape(64, 64, 3) * 17).astype(np.uint8)


def srgb_transform(image: Image.Image) -> Transform | None:
    """From the picture's own colours to sRGB. None when it has no profile, or is sRGB already."""
    if not (data := image.info.get("icc_profile")):
        return None
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(profile.profile.xcolor_space, "RGB")
        if (mode == "CMYK") != (image.mode == "CMYK") or (mode == "L" and image.mode.startswith("RGB")):
            return None  # left over from before a conversion; viewers ignore it too
        intent = ImageCms.Intent.RELATIVE_COLORIMETRIC
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB", intent)
    except (OSError, ImageCms.PyCMSError):
        raise InputError("its colour profile is damaged; save the picture again as sRGB") from None
    is_srgb = mode == "RGB" and cv2.absdiff(np.asarray(transform.apply(Image.fromarray(_PROBE))), _PROBE).max() <= 1
    return None if is_srgb else transform


def without_ink(image: Image.Image) -> Image.Image:
    """A CMYK picture as sRGB, through its profile if it has one. Any other is left as it is."""
    if image.mode != "CMYK":
        return image
    converted = transform.apply(image) if (transform := srgb_transform(image)) else image.convert("RGB")
    converted.info.pop("icc_profile", None)
    return converted


def in_srgb(pixels: np.ndarray, transform: Transform) -> np.ndarray:
    """(H, W, 3) of 8 or 16 bits, at the same depth."""
    if pixels.dtype == np.uint8:
        source = pixels[..., 0] if transform.input_mode == "L" else pixels
        return np.asarray(transform.apply(Image.fromarray(np.ascontiguousarray(source))))
    # Pillow converts only 8 bits, so the rest is interpolated along each channel.
    exact = pixels / np.float32(257)
    below = np.minimum(exact, 254).astype(np.uint8)
    base = in_srgb(below, transform).astype(np.float32)
    steps = [in_srgb(below + step, transform) - base for step in np.eye(3, dtype=np.uint8)]
    value = base + sum(step * (exact - below)[..., [channel]] for channel, step in enumerate(steps))
    return np.clip(value * 257 + 0.5, 0, 65535).astype(np.uint16)
