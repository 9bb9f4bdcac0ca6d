"""What a mesh carries comes through, and the options that artists expect hold."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from core_shapes import as_trimesh, at_corners, blob, cut, distances, open_edges, sheet
from scipy.spatial import KDTree

import facemap_core
from facemap_core import InputError, Material, Mesh, ShapeKey, Skin
from facemap_core.mesh.geometry import point_normals
from facemap_core.mesh.normals import with_flat_normals, with_normals


def test_attributes_follow_the_surface():
    points, triangles = sheet()
    x, y, _ = points.T
    source = Mesh(
        points,
        triangles,
        point_data={"heat": x + y, "side": (x > 0.5).astype(np.int32)},
        corner_data={"uv0": points[:, :2], "uv1": points[:, 1::-1] / 2, "color0": np.c_[x, y, x]},
        face_data={"number": np.arange(len(triangles))},
        shape_keys=(ShapeKey("lean", np.c_[0 * x, 0 * x, 0.2 * x]), ShapeKey("idle", 0 * points)),
        skin=Skin(np.tile([4, 7], (len(x), 1)), np.c_[x, 1 - x]),
    )
    (mesh,) = cut(source, triangles=150)
    x, y, _ = mesh.points.T
    corners = mesh.points[mesh.triangles]
    np.testing.assert_allclose(mesh.point_data["heat"][:, 0], x + y, atol=0.02)
    np.testing.assert_allclose(at_corners(mesh, "uv0"), corners[..., :2], atol=0.02)
    np.testing.assert_allclose(at_corners(mesh, "uv1"), corners[..., 1::-1] / 2, atol=0.02)
    np.testing.assert_allclose(at_corners(mesh, "color0"), corners[..., [0, 1, 0]], atol=0.02)
    np.testing.assert_allclose(mesh.shape_keys[0].offsets[:, 2], 0.2 * x, atol=0.004)
    np.testing.assert_allclose((mesh.skin.weights * (mesh.skin.joints == 4)).sum(axis=1), x, atol=0.02)
    np.testing.assert_allclose(mesh.skin.weights.sum(axis=1), 1, atol=1e-5)
    assert not mesh.shape_keys[1].offsets.any()
    assert (mesh.point_data["side"][:, 0] == (x > 0.5))[np.abs(x - 0.5) > 0.05].all()
    assert len(np.unique(mesh.face_data["number"])) == len(mesh.triangles)


def test_a_uv_seam_stays_closed_smooth_and_on_its_islands():
    points, triangles = blob()
    upper = points[triangles].mean(axis=1)[:, 2] > 0
    uvs = np.vstack([points[:, :2] / 6 + 0.25, points[:, :2] / 6 + 0.75])
    data = {"uv0": uvs, "normal": np.tile(point_normals(points, triangles), (2, 1))}
    (mesh,) = cut(Mesh(points, triangles, triangles + len(points) * upper[:, None], corner_data=data), triangles=300)
    assert not open_edges(mesh)
    island = at_corners(mesh, "uv0") > 0.5
    assert (island.all(axis=(1, 2)) | ~island.any(axis=(1, 2))).all()
    normals = np.c_[mesh.triangles.ravel(), at_corners(mesh, "normal").reshape(-1, 3)]
    assert len(np.unique(normals, axis=0)) == len(mesh.points)


def test_hard_edges_stay_hard_without_tearing_the_uvs():
    can = trimesh.creation.cylinder(1, 2, sections=64).subdivide().subdivide()
    (mesh,) = cut(with_normals(Mesh(can.vertices, can.faces, corner_data={"uv0": can.vertices[:, ::2]})), triangles=200)
    tilt = np.abs(at_corners(mesh, "normal")[..., 2])
    assert ((tilt > 0.98) | (tilt < 0.1)).all()
    uvs = np.c_[mesh.triangles.ravel(), at_corners(mesh, "uv0").reshape(-1, 2)]
    assert len(np.unique(uvs, axis=0)) == len(mesh.points)


def test_flat_shading_stays_flat():
    (mesh,) = cut(with_flat_normals(Mesh(*blob())), triangles=200)
    np.testing.assert_allclose(at_corners(mesh, "normal")[:, 0], as_trimesh(mesh).face_normals, atol=1e-4)


def halves():
    points, triangles = blob()
    upper = points[triangles].mean(axis=1)[:, 2] > 0
    key = (ShapeKey("swell", np.sin(3 * points) / 10),)
    return [
        Mesh(points, triangles[side], name=name, shape_keys=key) for name, side in (("Top", upper), ("Low", ~upper))
    ]


def test_objects_stay_separate_with_no_gap_between_them_in_any_pose():
    meshes = cut(halves(), triangles=400)
    assert [mesh.name for mesh in meshes] == ["Top", "Low"]
    assert 392 <= sum(len(mesh.triangles) for mesh in meshes) <= 400
    assert not open_edges(*meshes)
    assert not open_edges(*(replace(mesh, points=mesh.points + mesh.shape_keys[0].offsets) for mesh in meshes))


def test_a_material_border_stays_in_place():
    points, triangles = sheet()
    slots = (points[triangles].mean(axis=1)[:, 0] > 0.3).astype(np.int32)
    source = Mesh(points, triangles, face_data={"material": slots}, materials=(Material("a"), Material("b")))
    (mesh,) = cut(source, triangles=60)
    x = mesh.points[mesh.triangles][..., 0]
    assert x[mesh.face_materials == 0].max() < 0.32 and x[mesh.face_materials == 1].min() > 0.28


def test_instances_count_once_each_and_mirrored_ones_keep_their_normals():
    placements = np.array([np.diag([-2.0, 1, 1, 1]), np.eye(4)])
    placements[1, 0, 3] = 5
    (lod,) = facemap_core.decimate(with_normals(Mesh(*blob(), placements=placements)), triangles=400, no_face=True)
    (mesh,) = lod.model.meshes
    assert (lod.triangles, len(mesh.triangles)) == (400, 200)
    assert ((at_corners(mesh, "normal") * mesh.points[mesh.triangles]).sum(axis=2) > 0).all()


def test_a_hidden_shell_gets_few_triangles_and_stays_inside():
    points, triangles = blob()
    outer, inner = cut([Mesh(points, triangles), Mesh(0.97 * points, triangles)], triangles=600)
    assert 0 < len(inner.triangles) < 0.25 * len(outer.triangles)


def test_painted_importance_draws_triangles():
    points, triangles = blob()
    (mesh,) = cut(Mesh(points, triangles), triangles=500, importance=np.where(points[:, 0] > 0, 20, 1))
    assert (mesh.points[:, 0] > 0).mean() > 0.75


def test_locked_points_and_borders_stay_exactly():
    source = Mesh(*sheet())
    locked = np.arange(len(source.points)) % 53 == 0
    (mesh,) = cut(source, triangles=250, lock_borders=True, locked=[locked])
    assert open_edges(mesh) == open_edges(source)
    assert {*map(tuple, source.points[locked])} <= {*map(tuple, mesh.points)}
    with pytest.raises(InputError, match="locked"):
        cut(source, triangles=50, lock_borders=True)


def test_a_kept_mesh_is_untouched_and_still_meets_its_neighbour():
    top, low = halves()
    meshes = cut([top, low], triangles=3000, keep="t*")
    assert meshes[0] is top and not open_edges(*meshes)
    with pytest.raises(InputError, match=r"no mesh or material is called 'Hat'.*Top, Low"):
        cut([top, low], triangles=3000, keep="Hat")


def test_max_bones():
    points, triangles = blob()
    weights = np.abs(points) / np.abs(points).sum(axis=1, keepdims=True)
    source = Mesh(points, triangles, skin=Skin(np.tile([0, 1, 2], (len(points), 1)), weights))
    (mesh,) = cut(source, triangles=300, max_bones=2)
    assert (mesh.skin.weights > 0).sum(axis=1).max() == 2
    np.testing.assert_allclose(mesh.skin.weights.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("limit", [0.01, 0.04])
def test_deviation_holds_and_is_used(limit):
    source = Mesh(*blob(2))
    (mesh,) = cut(source, deviation=limit)
    assert 0.5 * limit < distances(source.points[::4], mesh).max() <= limit * 1.001
    assert distances(mesh.points[:100], source).max() <= limit * 1.001


def test_a_smaller_size_on_screen_needs_fewer_triangles():
    small, large = facemap_core.decimate(blob(), screen_size=[40, 160], no_face=True)
    assert 2 * small.triangles < large.triangles < 5120 / 2


def test_symmetry_mirrors_the_triangles(head, head_face):
    (lod,) = facemap_core.decimate(head, triangles=1500, symmetry=True, anchors=head_face)
    assert 1470 <= lod.triangles <= 1500
    skin = lod.model.meshes[0]
    centres = skin.points[skin.triangles].mean(axis=1)
    assert KDTree(centres).query(centres * (-1, 1, 1))[0].max() < 1e-5
    assert as_trimesh(skin).euler_number == as_trimesh(head.meshes[0]).euler_number

    def places(mesh):
        """Each corner's position and UV. The lips touch, and only their UVs tell the upper from the lower."""
        return np.c_[mesh.points[mesh.triangles.ravel()], mesh.corner_data["uv0"][mesh.corners.ravel()]]

    nearest = np.zeros(len(skin.points), int)
    corners = KDTree(places(head.meshes[0])).query(places(skin))[1]
    nearest[skin.triangles.ravel()] = head.meshes[0].triangles.ravel()[corners]
    for key, source_key in zip(skin.shape_keys, head.meshes[0].shape_keys, strict=True):
        assert np.abs(key.offsets - source_key.offsets[nearest]).mean() < 3e-4, key.name


def test_symmetry_is_refused_where_there_is_none():
    with pytest.raises(InputError, match="not mirror-symmetric"):
        cut(blob(), triangles=500, symmetry=True)


def test_a_limb_still_bends_at_its_joint():
    flat, triangles = sheet(60)
    angle, along = 2 * np.pi * flat[:, 0], 8 * flat[:, 1] - 4
    points = np.c_[np.cos(angle).round(6) / 2, along, -np.sin(angle).round(6) / 2]
    forearm = np.clip(along + 0.5, 0, 1)
    arm = Mesh(points, triangles, skin=Skin(np.tile([0, 1], (len(points), 1)), np.c_[1 - forearm, forearm]))

    def bent(mesh):
        share = (mesh.skin.weights * (mesh.skin.joints == 1)).sum(axis=1, keepdims=True)
        return replace(mesh, points=mesh.points + share * (mesh.points[:, [1, 0, 2]] * (-1, 1, 1) - mesh.points))

    careful, blind = (
        distances(bent(arm).points[::7], bent(cut(arm, triangles=150, poses=on)[0])) for on in (True, False)
    )
    assert careful.mean() < 0.02 and 3 * careful.max() < blind.max()
