"""The sizes past which input is refused. Each is checked against a header, before anything is allocated."""

from __future__ import annotations

from facemap_core.base.errors import InputError

LARGEST_FILE = 1 << 33  # also of what a compressed file unpacks to
MOST_PIXELS = 16384 * 16384
MOST_INSTANCES = 100_000
MOST_FACES_ON_AN_EDGE = 500  # the time to decimate them grows with the cube
MOST_CORNERS = 10_000  # of one concave polygon


def check_file_size(size: int, subject: str = "it") -> None:
    if size > LARGEST_FILE:
        raise InputError(
            f"{subject} takes {size / 2**30:,.1f} GiB, past the limit of {LARGEST_FILE >> 30} GiB; split it"
        )


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise too_many_pixels("it")


def too_many_pixels(subject: str) -> InputError:
    return InputError(f"{subject} is past the limit of {MOST_PIXELS / 1e6:.0f} megapixels; reduce or crop it")


def check_instance_count(count: int) -> None:
    if count > MOST_INSTANCES:
        raise InputError(f"{count:,} parts and instances are past the limit of {MOST_INSTANCES:,}; split the model")
