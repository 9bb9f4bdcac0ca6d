"""Seeded properties of the decimator, on meshes with no face."""

import numpy as np
import pytest
import trimesh
from core_shapes import as_trimesh, blob, cut, distances, open_edges, sheet

from facemap_core import InputError, Mesh


def assert_sound(mesh, budget):
    assert 0.98 * budget <= len(mesh.triangles) <= budget
    assert np.isfinite(mesh.points).all()
    assert np.array_equal(np.unique(mesh.triangles), np.arange(len(mesh.points)))
    assert (np.diff(np.sort(mesh.triangles), axis=1) > 0).all()


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_a_closed_surface_stays_closed_and_never_folds(seed, refit):
    budget = int(np.random.default_rng(seed).choice([3328, 819, 204, 51]))
    (mesh,) = cut(blob(seed), triangles=budget, refit=refit)
    assert_sound(mesh, budget)
    solid = as_trimesh(mesh)
    assert solid.is_watertight and solid.is_winding_consistent and solid.euler_number == 2
    assert ((solid.face_normals * solid.triangles_center).sum(axis=1) > 0).all()
    assert solid.volume == pytest.approx(trimesh.Trimesh(*blob(seed)).volume, rel=0.08)


@pytest.mark.parametrize("seed", range(8))
def test_a_sheet_gets_no_holes_and_keeps_its_extent(seed):
    budget = [1170, 288, 72, 18][seed % 4]
    (mesh,) = cut(sheet(seed=seed), triangles=budget)
    assert_sound(mesh, budget)
    surface = as_trimesh(mesh)
    assert surface.euler_number == 1 and (surface.face_normals[:, 2] > 0).all()
    assert (surface.area_faces * surface.face_normals[:, 2]).sum() == pytest.approx(1, abs=0.03)


def test_a_handle_survives():
    torus = trimesh.creation.torus(1, 0.3, major_sections=60, minor_sections=30)
    (mesh,) = cut((torus.vertices, torus.faces), triangles=100)
    assert as_trimesh(mesh).is_watertight and as_trimesh(mesh).euler_number == 0


def test_a_box_keeps_its_corners():
    box = trimesh.creation.box().subdivide().subdivide().subdivide()
    (mesh,) = cut((box.vertices, box.faces), triangles=12)
    np.testing.assert_allclose(np.abs(mesh.points), 0.5, atol=0.01)


@pytest.mark.parametrize("noise", [0, 1e-7])
def test_a_soup_is_joined(noise):
    points, triangles = blob(3, 3)
    soup = points[triangles].reshape(-1, 3) + np.random.default_rng(0).normal(0, noise, (triangles.size, 3))
    (mesh,) = cut(Mesh(soup, np.arange(len(soup)).reshape(-1, 3)), triangles=200)
    assert_sound(mesh, 200)
    assert as_trimesh(mesh).is_watertight and as_trimesh(mesh).volume > 3.5


@pytest.mark.parametrize("seed", range(10))
def test_fins_repeats_slivers_and_flipped_faces_are_ordinary(seed):
    random, (points, triangles) = np.random.default_rng(seed), blob(seed)
    a, b, _ = triangles[random.choice(len(triangles), 150)].T
    tips = len(points) + np.arange(150)
    points = np.vstack([points, (points[a] + points[b]) * np.where(tips % 2, 0.5, 0.51)[:, None]])
    turned = random.choice(len(triangles), 20)
    triangles[turned] = triangles[turned, ::-1]
    extras = [np.c_[a, b, tips], np.c_[a, a, b], triangles[:40], triangles[40:80, ::-1]]
    budget = int(random.choice([2000, 500, 120]))
    (mesh,) = cut((points, np.vstack([triangles, *extras])), triangles=budget)
    assert_sound(mesh, budget)
    assert distances(points[:2562:30], mesh).max() < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_random_triangles_give_a_result_or_a_reason(seed):
    random = np.random.default_rng(seed)
    try:
        (mesh,) = cut((random.random((60, 3)), random.integers(60, size=(400, 3))), triangles=150)
    except InputError as error:
        assert "ask for" in str(error)
    else:
        assert_sound(mesh, 150)


def test_double_sided_cards_keep_both_sides():
    points, triangles = sheet()
    (mesh,) = cut((points, np.vstack([triangles, triangles[:, ::-1]])), triangles=300)
    surface = as_trimesh(mesh)
    for side in (1, -1):
        assert (surface.area_faces * np.maximum(side * surface.face_normals[:, 2], 0)).sum() == pytest.approx(
            1, abs=0.05
        )


def test_many_small_pieces_give_way_to_the_budget():
    ball = trimesh.creation.icosphere(1, 0.05)
    places = np.random.default_rng(0).random((100, 1, 3))
    triangles = ball.faces + len(ball.vertices) * np.arange(100)[:, None, None]
    (mesh,) = cut(((ball.vertices + places).reshape(-1, 3), triangles.reshape(-1, 3)), triangles=200)
    assert_sound(mesh, 200)
    assert not open_edges(mesh)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_scale_makes_no_difference(factor):
    points, triangles = blob(1, 3)
    (mesh,) = cut((points * factor, triangles), triangles=200)
    assert distances(points[::10] * factor, mesh).max() < 0.06 * factor


def test_an_impossible_budget_names_one_that_works():
    with pytest.raises(InputError, match=r"cannot reach 2 triangles.*ask for \d+ or more") as refusal:
        cut(blob(0, 2), triangles=2)
    offered = int(str(refusal.value).split()[-3])
    assert len(cut(blob(0, 2), triangles=offered)[0].triangles) == offered


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_mesh_is_thinned_soundly_in_any_order(seed):
    points, triangles = blob(seed, 6)
    order = np.random.default_rng(seed).permutation(len(points))
    (mesh,) = cut((points[order], np.argsort(order)[triangles]), triangles=800)
    assert_sound(mesh, 800)
    solid = as_trimesh(mesh)
    assert solid.is_watertight and solid.euler_number == 2
    assert ((solid.face_normals * solid.triangles_center).sum(axis=1) > 0).all()
    assert distances(points[::400], mesh).max() < 0.02


def test_thinning_leaves_a_locked_border_alone():
    source = Mesh(*sheet(200))
    (mesh,) = cut(source, triangles=2000, lock_borders=True)
    assert_sound(mesh, 2000)
    assert open_edges(mesh) == open_edges(source)
