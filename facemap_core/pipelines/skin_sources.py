"""The albedo maps of a picture or a model, and where on them the skin is."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path

import cv2
import numpy as np

from facemap_core.base.errors import InputError, NoFaceError, naming
from facemap_core.base.files import PathLike, read_bytes
from facemap_core.base.progress import Progress
from facemap_core.base.suffixes import MODEL_SUFFIXES, PICTURE_SUFFIXES
from facemap_core.chromophores.albedo import Albedo
from facemap_core.chromophores.finding import commonest_skin, could_be_skin, skin_shares
from facemap_core.chromophores.shifts import tone_of, typical_levels
from facemap_core.chromophores.tone import delta_e
from facemap_core.face.masks import face_masks
from facemap_core.face.picture import find_faces
from facemap_core.face.regions import REGIONS, region_of
from facemap_core.image.codec import EncodedImage
from facemap_core.image.texels import LARGEST_SIDE, decode_texels, image_size, resized, to_floats, with_depth
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.tiles import one_tile_each
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface
from facemap_core.options.skin import MapsOptions
from facemap_core.pipelines.inputs import Subject
from facemap_core.render.shading import Renderer
from facemap_core.render.uv_maps import uv_map

_BARE = [REGIONS.index(name) for name in ("cheeks", "nose", "forehead")]
_INNER_PARTS = np.array([(-0.7, -1.15, -1.0), (0.7, 0.4, 0.6)])  # the box in the face's frame that holds eyes and teeth


@dataclass(frozen=True, eq=False)
class SkinMap:
    albedo: Albedo
    allowed: np.ndarray  # at the preview's size: false on eyes, teeth and whatever else is known not to be skin
    image: EncodedImage | None = None
    materials: tuple[str, ...] = ()  # those that may show skin from it
    lips: np.ndarray | bool = False  # at the preview's size


@dataclass(frozen=True, eq=False)
class SkinSource:
    maps: list[SkinMap]  # the one with the face first
    sample: np.ndarray  # (N, 3) linear colours of bare skin
    mask: np.ndarray | None  # the user's, for the first map
    tint: np.ndarray  # what the face's material multiplies its map by
    model: Model | None

    @cached_property
    def typical(self) -> np.ndarray:
        """The skin's levels."""
        return typical_levels(self.sample)

    def shares(self, protect: bool) -> dict[SkinMap, np.ndarray]:
        """How much of an edit each texel takes, for the maps that have skin."""
        first = self.maps[0]
        if not protect:
            return {first: np.ones((1, 1), np.float32) if self.mask is None else self.mask}
        tried = self.maps if self.mask is None else [first]
        found = {one: skin_shares(one.albedo.preview, self.sample, one.allowed, one.lips) for one in tried}
        if not found[first].any():
            raise InputError("no skin stands out from the rest; mark it with --mask FILE, and give --no-protect")
        if self.mask is not None:
            return {first: cv2.resize(found[first], self.mask.shape[::-1]) * self.mask}
        return {one: share for one, share in found.items() if one is first or self._has_skin(one, share)}

    def _has_skin(self, one: SkinMap, shares: np.ndarray) -> bool:
        """A small patch, such as the hands on a map of clothes, must be close to the face's colour."""
        area = shares[one.allowed].mean()
        if area < 0.005 or not (colours := one.albedo.preview[shares > 0.5]).size:
            return False
        return bool(area > 0.1 or delta_e(tone_of(colours), tone_of(self.sample)) < 10)


def is_model(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return not isinstance(source, np.ndarray)
    if Path(source).suffix.lower() not in (*MODEL_SUFFIXES, *PICTURE_SUFFIXES):
        raise InputError(f"{source}: cannot read this kind of file; give a picture (PNG, JPEG, TIFF, EXR) or a model")
    return Path(source).suffix.lower() in MODEL_SUFFIXES


def read_texels(source: PathLike | np.ndarray | EncodedImage) -> np.ndarray:
    """(H, W, C), from a file or an array."""
    if isinstance(source, np.ndarray):
        texels = np.atleast_3d(source.astype(np.float32) if source.dtype in (bool, np.float64) else source)
        fits = source.ndim in (2, 3) and source.size and texels.shape[2] in (1, 3, 4) and texels.dtype.char in "BHef"
        if not fits or max(texels.shape) > LARGEST_SIDE or not np.isfinite(texels.min() + 0.0 + texels.max()):
            raise InputError(f"this array is no picture; give (H, W, 3) bytes or floats, up to {LARGEST_SIDE} a side")
        return texels
    image = source if isinstance(source, EncodedImage) else EncodedImage(Path(source).name, read_bytes(Path(source)))
    image_size(image)
    return decode_texels(image)


def read_mask(source: PathLike | np.ndarray | None) -> np.ndarray | None:
    """(H, W) from 0 to 1: the brightest channel, times any alpha."""
    if source is None:
        return None
    with naming("--mask" if isinstance(source, np.ndarray) else source):
        planes = np.moveaxis(read_texels(source), -1, 0)
        colour, *alpha = (to_floats(p[..., None], False)[..., 0] for p in (reduce(np.maximum, planes[:3]), *planes[3:]))
        mask = reduce(np.multiply, alpha, colour).clip(0, 1)
        if not mask.any():
            raise InputError("the mask is black all over; paint it white where the skin is")
    return mask


def of_picture(source: PathLike | np.ndarray, mask: np.ndarray | None, look_for_face: bool = True) -> SkinSource:
    """A face in the picture shows which colour is skin, and where the eyes are. Without one, the commonest counts."""
    albedo = _albedo(source)
    allowed = np.ones(albedo.preview.shape[:2], bool)
    marked = allowed if mask is None else resized(mask, *allowed.shape[::-1])[..., 0] >= mask.max() / 4
    if albedo.small.shape[2] == 4 and albedo.small[..., 3].any():
        marked = marked & (albedo.small[..., 3] > 0)
    sample = np.empty((0, 3), np.float32)
    if look_for_face:
        picture = np.ascontiguousarray(with_depth(albedo.small, True, np.uint8)[..., :3])
        for face in find_faces(picture)[:1]:
            masks = face_masks(picture, face)
            sample, allowed = albedo.preview[masks.skin], ~masks.eyes
    if not _is_skin(sample):
        colours = albedo.preview[marked]
        sample = commonest_skin(colours[:: 1 + len(colours) // 50_000])
    return SkinSource([SkinMap(albedo, allowed)], sample, mask, np.ones(3), None)


def of_model(model: Model, mask: np.ndarray | None, options: MapsOptions, progress: Progress) -> SkinSource:
    subject = Subject(replace(model, meshes=tuple(map(one_tile_each, model.meshes))), options, progress)
    surface = subject.surface
    images = [one.colour_texture.image if one.colour_texture else None for one in surface.materials]
    if not any(images):
        missing = next((name for material in surface.materials for name in material.missing), None)
        if missing:
            raise InputError(f"the image {missing} is missing or unreadable; put it beside the model")
        raise InputError("its materials have no colour map; export it with its textures")
    try:
        face = subject.face
    except NoFaceError:
        raise NoFaceError("no face was found; place one with --anchors FILE, or give its colour map alone") from None
    triangle, weights = Renderer(surface).fragments(face.camera(192)).hits
    regions = region_of(interpolate(surface.points, surface.triangles[triangle], weights), face)
    bare = np.isin(regions, _BARE)
    slots = surface.face_materials[triangle]
    slot = int(np.bincount(slots[bare], minlength=1).argmax())
    if not (bare.any() and images[slot]):
        raise InputError("the face's material has no colour map; give it one")
    bare &= slots == slot

    # Eyes, teeth, tongue and lashes are pieces of their own, which lie wholly in or on the face.
    local = face.to_local(surface.points)
    outside = ((local < _INNER_PARTS[0]) | (local > _INNER_PARTS[1])).any(axis=1)
    may_be_skin = np.bincount(surface.islands, outside)[surface.islands] > 0
    may_be_skin |= surface.islands == np.bincount(surface.islands[surface.triangles[triangle[bare], 0]]).argmax()
    kinds = may_be_skin.astype(np.float32)  # 1 on what may be skin, and 2 on the lips
    kinds[np.unique(surface.triangles[triangle[regions == REGIONS.index("mouth")]])] *= 2

    maps: list[SkinMap] = []
    for image in dict.fromkeys(filter(None, [images[slot], *images])):
        faces = np.flatnonzero(np.array([other is image for other in images])[surface.face_materials])
        users = np.unique(surface.face_materials[faces[may_be_skin[surface.triangles[faces, 0]]]])
        if not len(users):
            continue
        albedo = Albedo(read_texels(image)) if maps else _albedo(image)
        if albedo.texels.shape[2] < 3 or (image is not images[slot] and _is_see_through(surface, faces, albedo.small)):
            continue
        drawn = uv_map(surface, faces, kinds, *albedo.preview.shape[1::-1])
        if drawn is not None and drawn.max() > 0.5:
            names = tuple(surface.materials[user].name for user in users)
            maps.append(SkinMap(albedo, drawn > 0.5, image, names, drawn > 1.5))
    if not maps or maps[0].image is not images[slot]:
        raise InputError("the face has no UVs; unwrap it and give it a texture first")
    places = interpolate(surface.uvs, surface.corners[triangle[bare]], weights[bare])
    sample = _texels_at(maps[0].albedo.preview, places)
    if not _is_skin(sample):
        raise InputError("the face's colour map shows no skin; give a character whose face has a colour of skin")
    return SkinSource(maps, sample, mask, np.maximum(surface.materials[slot].colour[:3], 0.01), model)


def _is_see_through(surface: Surface, faces: np.ndarray, texels: np.ndarray) -> bool:
    """Like hair cards or a veil. Many exporters mark solid skin as blended or masked too, so the alpha decides."""
    per_material = np.array([(one.alpha != "OPAQUE", one.colour[3]) for one in surface.materials], float)
    uses_alpha, alphas = per_material[surface.face_materials[faces]].T
    if texels.shape[2] == 4:
        middles = surface.uvs[surface.corners[faces]].mean(axis=1)
        alphas *= _texels_at(texels, middles)[:, 3] / np.iinfo(texels.dtype).max
    return bool(np.mean(uses_alpha * (alphas < 0.9)) > 0.1)


def _texels_at(texels: np.ndarray, uvs: np.ndarray) -> np.ndarray:
    x, y = np.floor(uvs * texels.shape[1::-1]).astype(int).T
    return texels[y % len(texels), x % texels.shape[1]]


def _albedo(source: PathLike | np.ndarray | EncodedImage) -> Albedo:
    texels = read_texels(source)
    if texels.shape[2] < 3 or not np.ptp(texels[::7, ::7, :3], axis=2).any():
        raise InputError("the picture is grey, so it shows no skin; give the colour map")
    return Albedo(texels)


def _is_skin(sample: np.ndarray) -> bool:
    return len(sample) > 0 and bool(could_be_skin(np.median(sample, axis=0)))
