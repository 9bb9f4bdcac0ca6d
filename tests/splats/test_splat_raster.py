"""The CPU rasteriser against the formulas written out pixel by pixel, in float64."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y
from splat_scenes import camera, random_splats

from facemap_core.mesh.gaussians import HALF_TURN, Gaussians
from facemap_core.render.camera import Camera
from facemap_core.render.splats import SplatView


def harmonics_along(ray, terms):
    """From scipy's complex harmonics, with the Condon-Shortley phase that 3DGS keeps."""
    polar, azimuth = np.arccos(ray[2] / np.linalg.norm(ray)), np.arctan2(ray[1], ray[0])
    pairs = [(m, sph_harm_y(n, abs(m), polar, azimuth)) for n in range(4) for m in range(-n, n + 1)]
    return np.array([y.real if m == 0 else 2**0.5 * (y.real if m > 0 else y.imag) for m, y in pairs[:terms]])


def reference(table, view, rays_from=None, faintest=1 / 255):
    pixels = np.stack(np.meshgrid(np.arange(view.width), np.arange(view.height)), axis=-1) + 0.5
    image, clear = np.zeros((4, view.height, view.width)), np.ones((view.height, view.width))
    screen = view.project(table[:, :3])
    for i in np.argsort(screen[:, 2]):
        row = table[i]
        axes = Rotation.from_quat(row[[7, 8, 9, 6]]).as_matrix() * np.exp(row[3:6])
        on_screen = (view.project(row[:3] + 1e-3 * axes.T) - view.project(row[:3] - 1e-3 * axes.T))[:, :2] / 2e-3
        inverse, offsets = np.linalg.inv(on_screen.T @ on_screen + 0.3 * np.eye(2)), pixels - screen[i, :2]
        alpha = np.exp(-0.5 * np.einsum("hwi,ij,hwj->hw", offsets, inverse, offsets)) / (1 + np.exp(-row[10]))
        alpha *= alpha >= faintest
        place = (table if rays_from is None else rays_from)[i, :3]
        ray = (place - view.centre) / view.distance - view.axes[2]
        colour = np.maximum(0.5 + harmonics_along(ray, (len(row) - 11) // 3) @ row[11:].reshape(-1, 3), 0)
        image += np.append(colour, 1)[:, None, None] * alpha * clear
        clear *= 1 - alpha
    return image


@pytest.mark.parametrize("distance", [4.0, np.inf])
@pytest.mark.parametrize("degree", [0, 3])
def test_images_match_the_formulas(degree, distance):
    splats, view = random_splats(60, degree), camera(half_height=1.8, distance=distance)
    expected = reference(splats.table.astype(float), view)
    assert expected[3].max() > 0.9
    assert np.abs(SplatView(splats.table, view).image - expected).max() < 2e-4


def test_gradients_match_finite_differences():
    splats, view = random_splats(6, 1), camera(21, 19, half_height=1.8)
    table, pulls = splats.table.astype(float), np.random.default_rng(1).normal(size=(4, 19, 21))
    expected = np.zeros(table.shape)
    for index in np.ndindex(table.shape):
        step = np.zeros(table.shape)
        step[index] = 1e-6
        change = reference(table + step, view, table) - reference(table - step, view, table)
        expected[index] = (change * pulls).sum() / 2e-6
    assert np.abs(expected).max(axis=0).min() > 0.01
    assert np.allclose(SplatView(splats.table, view).gradient(pulls), expected, rtol=2e-3, atol=2e-3)


def test_threads_change_nothing():
    table, view, pulls = random_splats(500).table, camera(70, 50), np.ones((4, 50, 70))
    one, three = SplatView(table, view), SplatView(table, view, threads=3)
    assert np.array_equal(one.image, three.image)
    assert np.allclose(one.gradient(pulls), three.gradient(pulls), atol=1e-3)


def test_a_flipped_cloud_looks_the_same_to_a_flipped_camera():
    splats, view = random_splats(80, 3), camera()
    turned = Camera(view.centre * HALF_TURN, view.axes * HALF_TURN, view.half_height, view.width, view.height, 4.0)
    assert np.allclose(SplatView(splats.flipped().table, turned).image, SplatView(splats.table, view).image, atol=1e-4)


def test_depth_exposure_and_reach():
    places = [(0, 0, 1), (0, 0, -1), (50, 0, 0)]
    splats = Gaussians.of(places, np.log([[9] * 3, [0.1] * 3, [0.1] * 3]), np.eye(4)[:3], [5] * 3, np.zeros((3, 1, 3)))
    view = Camera.orbiting(np.zeros(3), 1.0, 32)
    whole = SplatView(splats.table, view)
    assert np.allclose(whole.depth, -1)
    assert whole.framed.tolist() == [True, True, False]
    assert whole.exposure() == pytest.approx([32 * 32, 0, 0], abs=15)
    behind = SplatView(splats.table, view, reach=0.5).depth
    assert (behind[16, 16], behind[0, 0]) == (1, np.inf)
