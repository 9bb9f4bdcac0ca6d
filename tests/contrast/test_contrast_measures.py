"""The formulas, against a plain reference and closed forms."""

import numpy as np
import pytest
from contrast_portraits import portrait, three
from scipy import ndimage, stats

from facemap_core import contrast
from facemap_core.portrait import balance
from facemap_core.portrait.measures import baselines, eye_contrast, micro_contrast, overall_contrast
from facemap_core.portrait.photo import Photo, lightness
from facemap_core.portrait.placement import place

SHAPE = (820, 585)
EVERYWHERE = np.ones(SHAPE, bool)


def slow_lightness(srgb):
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    y = linear @ (0.2126, 0.7152, 0.0722)
    return (116 * np.where(y > (6 / 29) ** 3, y ** (1 / 3), y / (3 * (6 / 29) ** 2) + 4 / 29) - 16) / 100


def slow_overall(light, face):
    means = []
    for size in (16, 32, 64, 128, 256):
        mean = ndimage.uniform_filter(light, size)
        deviation = np.sqrt(np.maximum(ndimage.uniform_filter(light**2, size) - mean**2, 0))
        means.append((deviation / (mean + 1e-6))[face].mean())
    return np.mean(means)


def slow_eye(light, eyes):
    values = light[eyes]
    splits = [(values[values <= level], values[values > level]) for level in np.unique(values)[:-1]]
    dark, bright = min(splits, key=lambda split: sum(len(side) * side.var() for side in split))
    return bright.mean() - dark.mean()


def slow_micro(light, skin):
    logarithm = np.log(light + 1e-6)
    band = ndimage.gaussian_filter(logarithm, 1 / 2**0.5) - ndimage.gaussian_filter(logarithm, 3 / 2**0.5)
    values = (np.sqrt(np.maximum(ndimage.uniform_filter(band**2, 11), 0)) ** 0.6)[skin]
    low, high = np.percentile(values, (10, 90))
    return values[(values >= low) & (values <= high)].mean()


@pytest.mark.parametrize("scene", ["portrait", "noise", "steps"])
def test_the_task_agrees_with_the_plain_reference(scene):
    photo = Photo.of(portrait())
    (placement,) = place(photo, None, {})
    pixels, (face, eyes, skin) = placement.crop.colours(photo), placement.masks
    if scene != "portrait":  # masks that touch the border; black, and flat patches
        pixels = np.random.default_rng(1).integers(0, 256, (*SHAPE, 3), np.uint8)
        face, skin = EVERYWHERE, ~skin
    if scene == "steps":
        pixels = pixels[:21, :15].repeat(40, axis=0).repeat(39, axis=1)[:820] ^ (pixels & 1)
        pixels[:40] = 0
    eyes = eyes & (np.indices(SHAPE).sum(axis=0) % 4 == 0)  # the reference is quadratic in these
    (reading,) = contrast(pixels, face_mask=face, eye_mask=eyes, skin_mask=skin)
    light = slow_lightness(pixels / 255)
    assert three(reading) == pytest.approx(
        [slow_overall(light, face), slow_eye(light, eyes), slow_micro(light, skin)], abs=1e-5
    )
    low, high = light[face].min(), light[face].max()
    assert [reading.rms, reading.michelson] == pytest.approx([light[face].std(), (high - low) / (high + low)], abs=1e-5)


def test_lightness_of_known_colours():
    colours = np.array([[[0, 0, 0], [255, 255, 255], [119, 119, 119], [255, 0, 0], [0, 0, 255]]], np.uint8)
    for pixels in (colours, colours.astype(np.uint16) * 257):
        assert lightness(pixels)[0] == pytest.approx([0, 1, 0.5003, 0.5324, 0.3230], abs=2e-4)


@pytest.mark.parametrize("level", [0, 0.37, 1])
def test_a_flat_face_has_no_contrast(level):
    flat = np.full(SHAPE, level, np.float32)
    for measure in (overall_contrast, eye_contrast, micro_contrast):
        assert measure(flat, EVERYWHERE).value == pytest.approx(0, abs=1e-5)


def test_two_levels_in_equal_shares():
    board = np.where(np.indices(SHAPE).sum(axis=0) % 2, 0.7, 0.3).astype(np.float32)
    inner = np.pad(EVERYWHERE[256:, 257:], ((128, 128), (128, 129)))
    assert overall_contrast(board, inner).value == pytest.approx(0.2 / 0.5, abs=1e-5)
    assert eye_contrast(board, inner).value == pytest.approx(0.4, abs=1e-6)
    assert baselines(board, inner) == pytest.approx({"rms": 0.2, "michelson": 0.4}, abs=1e-5)


def test_a_log_sinusoid_passes_with_the_gain_of_the_two_gaussians():
    frequency, amplitude = 2 * np.pi / 11, 0.1  # one period fills the window
    wave = np.tile(0.4 * np.exp(amplitude * np.sin(frequency * np.arange(585))), (820, 1)).astype(np.float32)
    gain = np.exp(-(frequency**2) * 0.5 / 2) - np.exp(-(frequency**2) * 4.5 / 2)
    inner = np.pad(EVERYWHERE[40:, 40:], 20)
    assert micro_contrast(wave, inner).value == pytest.approx((gain * amplitude / 2**0.5) ** 0.6, abs=1e-4)


def test_balanced_contrast_is_the_published_quadratic_of_the_standardised_set():
    values = np.random.default_rng(2).random((9, 3))
    o, e, m = stats.zscore(values).T
    expected = 0.6543 * o + 0.0039 * e + 0.5306 * m - 0.5738 * o**2 - 0.4526 * e**2 - 0.3662 * m**2
    expected += 0.7366 * o * e + 0.2660 * o * m + 0.1194 * e * m
    assert balance.balanced(values) == pytest.approx(expected)
    assert balance.balanced(np.full((4, 3), 0.1)).tolist() == [0] * 4


def test_a_fit_recovers_its_quadratic_and_holding_out_exposes_a_fit_to_noise():
    random = np.random.default_rng(3)
    values, truth = random.random((16, 3)), random.normal(size=10)
    scores = balance.terms(values) @ truth[:9] + truth[9]
    fit = balance.fit(values, np.r_[np.nan, scores[1:]])
    assert fit.coefficients == pytest.approx(truth) and fit.fitted == pytest.approx(scores)
    noise = random.normal(size=16)
    fit = balance.fit(values, noise)
    assert fit.held_out[0] == pytest.approx(balance.fit(values, np.r_[np.nan, noise[1:]]).fitted[0])
    assert balance.agreement(fit.fitted, noise)["plcc"] > 0.6 > balance.agreement(fit.held_out, noise)["plcc"]


def test_agreement_handles_ties_gaps_and_constants():
    values, scores = np.array([1, 2, 2, 5, 9, np.nan]), np.array([2, 1, 4, 4, 7, 3.0])
    pair = values[:5], scores[:5]
    expected = {"plcc": stats.pearsonr(*pair)[0], "srcc": stats.spearmanr(*pair)[0], "count": 5}
    assert balance.agreement(values, scores) == pytest.approx(expected)
    assert balance.agreement(np.ones(6), scores)["plcc"] is None
