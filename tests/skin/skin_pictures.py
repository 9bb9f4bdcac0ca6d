"""Pictures of the sample head whose albedo and light are known."""

from functools import cache

import numpy as np

from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Renderer
from facemap_core.sample.head import sample_head


@cache
def head(tone=0.35):
    return sample_head(0, tone=tone, texture_size=512, rigged=tone == 0.35)


def atlas(model):
    return model.meshes[0].materials[0].colour_texture.image.pixels()[..., :3]


@cache
def _light(tone, blink):
    surface = Surface.of(head(tone), {"eyeBlinkLeft": blink, "eyeBlinkRight": blink})
    renderer, camera = Renderer(surface), Camera.orbiting(np.array([0, 0.13, 0.08]), 0.14, 400)
    fragments = renderer.fragments(camera)
    shading = 0.5 + 0.55 * np.maximum(renderer.normals(fragments, camera) @ (0.3, 0.3, 0.9), 0)
    eyes = np.array([material.name == "Eyes" for material in surface.materials])[surface.face_materials]
    shading *= np.where(eyes[fragments.hits[0]], 0.65, 1)  # the lids' shadow, which the rasteriser does not cast
    return fragments.picture((renderer.albedo(*fragments.hits)[:, :3] + 0.025) * shading[:, None], 0.2)


def photograph(tone=0.35, exposure=0.8, blink=0.0):
    return to_bytes(to_srgb(_light(tone, blink) * exposure))
