"""Small models whose right answers are known."""

import numpy as np

from facemap_core import Material, Mesh
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.sampling import sample_bilinear
from facemap_core.image.texels import decode_texels, encode_texels, to_floats
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Texture
from facemap_core.mesh.tangents import tangents

ANCHORS = {
    "eye_left": (0.58, 0.6, 0),
    "eye_right": (0.42, 0.6, 0),
    "mouth_left": (0.545, 0.48, 0),
    "mouth_right": (0.455, 0.48, 0),
}
FACE = {"anchors": {"anchors": ANCHORS}}


def flat(x, y):
    return 0 * x


def sheet(cells=16, height=flat, uv=lambda uv: uv, material=None, shift=0.0):
    """The unit square facing +Z, raised by `height`, with true normals and with UVs put through `uv`."""
    y, x = np.mgrid[0 : 1 : (cells + 1) * 1j, 0 : 1 : (cells + 1) * 1j].reshape(2, -1)
    a = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).ravel()
    triangles = np.r_[np.c_[a, a + 1, a + cells + 2], np.c_[a, a + cells + 2, a + cells + 1]]
    data = {"normal": true_normals(height, x, y)} | ({"uv0": uv(np.c_[x, 1 - y])} if uv else {})
    return Mesh(np.c_[x + shift, y, height(x, y)], triangles, corner_data=data, materials=(material or Material(),))


def true_normals(height, x, y, step=1e-5):
    slopes = [(height(x + dx, y + dy) - height(x - dx, y - dy)) / (2 * step) for dx, dy in np.eye(2) * step]
    return unit(np.c_[-slopes[0], -slopes[1], np.ones(len(x))])


def texture_of(texels, name="map", **fields):
    data, suffix = encode_texels(np.atleast_3d(texels))
    return Texture(EncodedImage(name + suffix, data), **fields)


def painted(texels, **fields):
    return Material("paint", colour_texture=texture_of(texels), **fields)


def waves(size=256, dtype=np.uint8):
    """Smooth colours that differ from place to place."""
    v, u = (np.mgrid[:size, :size] + 0.5) / size
    values = 0.5 + 0.4 * np.dstack([np.sin(2 * np.pi * u), np.cos(2 * np.pi * v), np.sin(4 * np.pi * (u + v))])
    return (values * (np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1)).astype(dtype)


def grain(size=256):
    """Detail at every scale, alike everywhere."""
    noise = np.fft.fft2(np.random.default_rng(0).normal(size=(3, size, size)))
    field = np.fft.ifft2(noise / (np.hypot(*np.meshgrid(*[np.fft.fftfreq(size)] * 2)) + 0.03)).real
    return np.ascontiguousarray(np.clip(128 + 30 * (field[0] + 0.2 * field) / field.std(), 0, 255).T, np.uint8)


def middles(mesh, values):
    return values[mesh.corners].mean(axis=1)


def shown(mesh, texture):
    """A texture's stored values, from 0 to 1, in the middle of each triangle."""
    uvs = texture.address(middles(mesh, mesh.corner_data[texture.uv]))
    return sample_bilinear(to_floats(decode_texels(texture.image), False), uvs)


def shading_normals(mesh):
    """As a shader works them out, in the middle of each triangle of a flat sheet."""
    texture = mesh.materials[0].normal_texture
    corners = (mesh.corner_data[name][mesh.corners] for name in ("normal", texture.uv))
    tangent, sign = np.split(tangents(mesh.points[mesh.triangles], *corners).mean(axis=1), [3], axis=1)
    bitangent = sign * np.cross((0, 0, 1), tangent)
    x, y, z = (2 * shown(mesh, texture)[:, :3, None] - 1).transpose(1, 0, 2)
    return unit(x * texture.strength * tangent + y * texture.strength * bitangent + z * (0, 0, 1))


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip((unit(a) * unit(b)).sum(axis=-1), -1, 1)))
