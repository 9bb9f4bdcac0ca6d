"""Portraits of the sample head."""

from functools import cache

import cv2
import numpy as np

from facemap_core import landmarks
from facemap_core.mesh.world import Surface
from facemap_core.render.shading import Renderer
from facemap_core.sample.head import sample_head

BLINK = {"eyeBlinkLeft": 1.0, "eyeBlinkRight": 1.0}


@cache
def head():
    model = sample_head(0, texture_size=512)
    return model, landmarks(model)


@cache
def portrait(closed=False):
    """640 × 640, with grain that stands for pores."""
    model, face = head()
    picture = Renderer(Surface.of(model, BLINK if closed else {})).picture(face.camera(640, zoom_out=1.45), samples=1)
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 8, (640, 640)), (0, 0), 0.9)
    return np.clip(cv2.GaussianBlur(picture, (0, 0), 0.6) + grain[..., None], 0, 255).astype(np.uint8)


def three(reading):
    return [reading.overall, reading.eye, reading.micro]
