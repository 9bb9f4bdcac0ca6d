"""From one photograph to a corrected albedo: the reference, whether it can be trusted, the search, and the score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from facemap_core.chromophores.deca import Deca
from facemap_core.chromophores.finding import skin_shares
from facemap_core.chromophores.light import find_level
from facemap_core.chromophores.networks import NAMES
from facemap_core.chromophores.shading import SURFACE, Lighting, blurred_on, fit_shading, shade
from facemap_core.chromophores.shifts import gains, search, steadied, tone_of, typical_levels
from facemap_core.chromophores.tone import delta_e, from_lab, group_of, ita, to_lab
from facemap_core.chromophores.unwrap import FittedFace, Unwrapped
from facemap_core.image.sampling import fill_outward

_COARSENESS = 1.5  # the blur of the built-in albedo, in texels
_LEGIBLE_SHINE = 0.2  # of the skin's red; at twice that, none of a texel's colour is kept
_UNNOTICED = 1.0  # CIEDE2000


@dataclass(frozen=True, eq=False)
class Reference:
    """A fit's albedo, and the photograph with the light taken out."""

    maps: Unwrapped
    coarse: np.ndarray
    lighting: Lighting
    light: np.ndarray  # (9, 3) spherical harmonics
    cues: tuple[str, ...]
    doubt: str  # why it cannot be trusted, or nothing

    @cached_property
    def albedo(self) -> np.ndarray:
        return self.lighting.remove(self.maps.photo)

    @cached_property
    def tone(self) -> np.ndarray:
        return tone_of(self.albedo[self.maps.skin])


def find_reference(face: FittedFace, deca: Deca | None, use_cues: bool) -> Reference:
    """Without cues, or when they are in doubt, the light is the fit's own."""
    maps, light = face.maps, fit_shading(face.maps)
    shading = shade(maps.normals, light)
    level = find_level(face, shading)
    trusted = use_cues and not level.doubt
    cues, doubt = (level.cues, level.doubt) if use_cues else ((), "")
    if deca:
        shading, lit = deca.shading, np.median((maps.photo / shading / level.measured)[maps.skin], axis=0)
        if trusted:  # DECA's light keeps its shape, and takes the level that the cues found
            shading = shading * (np.median((deca.maps.photo / shading)[deca.maps.skin], axis=0) / lit)
        return Reference(deca.maps, deca.albedo, Lighting.of(deca.maps, shading), deca.light, cues, doubt)
    assumed = Lighting.of(maps, shading * level.assumed)
    coarse = _coarse_albedo(maps, assumed)
    if trusted:
        return Reference(maps, coarse, Lighting.of(maps, shading * level.measured), light * level.measured, cues, "")
    return Reference(maps, coarse, assumed, light * level.assumed, cues, doubt)


def _coarse_albedo(maps: Unwrapped, lighting: Lighting) -> np.ndarray:
    """Under a strong highlight too little of the skin's own colour is left, so the skin around it stands in."""
    albedo = lighting.remove(maps.photo)
    shine = lighting.specular[..., 0] / lighting.shading[..., 0] - SURFACE
    lost = np.clip(shine / (_LEGIBLE_SHINE * np.median(albedo[maps.skin, 0])) - 1, 0, 1) * maps.skin
    albedo += lost[..., None] * (blurred_on(maps.skin * (1.001 - lost), albedo, 8) - albedo)
    return cv2.GaussianBlur(fill_outward(albedo, maps.covered), (0, 0), _COARSENESS)


def decide(
    reference: Reference,
    colours: np.ndarray,
    free: Sequence[int],
    force: bool,
    tint: np.ndarray | float = 1.0,
    is_paint: bool = False,
) -> tuple[np.ndarray, str]:
    """The shift that takes (N, 3) colours of skin, shown times `tint`, to the reference; or no shift, and why."""
    tone, reason = tone_of(colours * tint), reference.doubt
    if not reason and delta_e(tone, reference.tone) < _UNNOTICED:
        reason = "the tone already matches the photograph"
    if not reason and not reference.cues and tone[0] < reference.tone[0]:
        reason = "the reference is the lighter, and without cues to the light only a darker one is followed"
    if reason and not force:
        return np.zeros(5, np.float32), reason
    return search(colours, to_lab(from_lab(reference.tone) / tint), free, is_paint), ""


class Score(NamedTuple):
    """An albedo, and its rendering against the photograph, over the skin."""

    lab: tuple[float, ...]  # of the albedo
    ita: float
    group: str
    lightness: float  # L* of the rendering
    delta_l: float  # positive: rendered too light
    delta_e: float  # the mean CIEDE2000


@dataclass(frozen=True, eq=False)
class Correction:
    reference: Reference
    albedo: np.ndarray  # (S, S, 3) linear
    shift: np.ndarray
    reason: str  # why nothing was changed, or nothing

    @classmethod
    def of(cls, reference: Reference, free: Sequence[int], force: bool, is_pigment: bool) -> Correction:
        """An albedo model errs in the skin's pigment. The built-in albedo errs in the light, on every texel alike."""
        coarse, bare = reference.coarse, reference.maps.skin
        sample = coarse[bare] if is_pigment else from_lab(tone_of(coarse[bare]))[None]
        shift, reason = decide(reference, sample, free, force)
        if reason:
            return cls(reference, coarse, shift, reason)
        if is_pigment:
            shares = np.maximum(skin_shares(coarse, sample, np.ones_like(bare)), bare)
            gain = gains(coarse, steadied(coarse, typical_levels(sample)), shift) ** shares[..., None]
        else:
            gain = gains(sample, typical_levels(sample), shift)
        return cls(reference, np.minimum(coarse * gain, 1), shift, reason)

    @cached_property
    def before(self) -> Score:
        return self._score(self.reference.coarse)

    @cached_property
    def after(self) -> Score:
        return self._score(self.albedo)

    def document(self) -> dict[str, Any]:
        return decision_document(self.reference, self.shift, self.reason) | {
            "before": self.before._asdict(),
            "after": self.after._asdict(),
            "light": self.reference.light.tolist(),
        }

    def _score(self, albedo: np.ndarray) -> Score:
        maps = self.reference.maps
        rendered, photo = self.reference.lighting.render(albedo)[maps.skin], maps.photo[maps.skin]
        tone, lightness = tone_document(tone_of(albedo[maps.skin])), float(tone_of(rendered)[0])
        error = float(delta_e(to_lab(rendered), to_lab(photo)).mean())
        return Score(**tone, lightness=lightness, delta_l=lightness - float(tone_of(photo)[0]), delta_e=error)


def tone_document(lab: np.ndarray) -> dict[str, Any]:
    return {"lab": tuple(lab.tolist()), "ita": float(ita(lab)), "group": group_of(float(ita(lab)))}


def decision_document(reference: Reference, shift: np.ndarray, reason: str) -> dict[str, Any]:
    return {
        "version": 1,
        "changed": not reason,
        "reason": reason or None,
        "cues": list(reference.cues),
        "shift": dict(zip(NAMES, shift.tolist(), strict=True)),
        "reference": tone_document(reference.tone),
    }
