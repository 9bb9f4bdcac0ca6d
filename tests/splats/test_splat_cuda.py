"""gsplat and the CPU rasteriser must agree. These run only where CUDA does."""

import numpy as np
import pytest
from splat_scenes import camera, random_splats

from facemap_core.gaussians.rasterisers import CpuRasteriser, rasteriser
from facemap_core.mesh.gaussians import HARMONICS, OPACITY, POSITION, ROTATION, SCALE


@pytest.fixture(scope="module")
def cuda():
    if (found := rasteriser("auto")).name != "cuda":
        pytest.skip("needs an NVIDIA GPU and gsplat")
    return found


def draw(backend, splats, cameras, pulls):
    images = np.zeros(pulls.shape)

    def keep(views, drawn):
        images[views] = backend.download(drawn)
        return backend.upload(pulls[views])

    gradient = backend.download(backend.gradient(backend.upload(splats.table), cameras, 0.3, keep))
    return images, gradient


@pytest.mark.parametrize(("count", "degree"), [(300, 0), (300, 1), (3000, 2), (30000, 3)])
def test_same_images_and_gradients(cuda, count, degree):
    splats, cameras = random_splats(count, degree), [camera(203, 150, 20), camera(203, 150, 140, half_height=0.5)]
    pulls = np.random.default_rng(1).normal(1, 1, (2, 4, 150, 203)).astype(np.float32)
    (ours, our_gradient), (theirs, their_gradient) = (draw(b, splats, cameras, pulls) for b in (CpuRasteriser(), cuda))
    difference = np.abs(ours - theirs)
    errors = [
        np.linalg.norm((our_gradient - their_gradient)[:, part]) / np.linalg.norm(their_gradient[:, part])
        for part in (POSITION, SCALE, ROTATION, OPACITY, HARMONICS)
    ]
    print(f"images: mean {difference.mean():.1e}, max {difference.max():.1e}; gradients: {max(errors):.1e}")
    assert theirs[:, 3].mean() > 0.3
    assert difference.mean() < 2e-5
    assert np.quantile(difference, 0.999) < 1 / 255  # a splat's edge, where alpha is 1 / 255, may fall either way
    assert max(errors) < 5e-3
