import csv

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.stats import spearmanr

import facemap_core
from facemap_core.importance.sites import SITES, published_scores
from facemap_core.importance.spread import FLOOR, spread_scores


@pytest.mark.parametrize("kind", ["overall", "geometry", "texture"])
def test_the_map_is_smooth_symmetric_and_nowhere_zero(head, head_face, kind):
    values, skin = facemap_core.saliency(head, kind=kind, anchors=head_face).values, head.meshes[0]
    assert min(part.min() for part in values) >= FLOOR - 1e-6 and 0.85 < max(part.max() for part in values) <= 1
    assert values[0][skin.points[:, 2].argmin()] < 0.2
    assert np.abs(values[0] - values[0][KDTree(skin.points).query(skin.points * (-1, 1, 1))[1]]).mean() < 0.03
    assert np.ptp(values[0][skin.triangles], axis=1).max() < 0.3
    assert values[1].max() > 0.5 and values[2].max() > 0.5  # the separate eyes and teeth


def test_geometry_peaks_on_the_nose_and_texture_on_the_eyes(head_face):
    places = head_face.to_world(np.array([SITES["nose_tip"].place, SITES["eye"].place]))
    geometry, texture = (spread_scores(places, head_face, published_scores(kind)) for kind in ("geometry", "texture"))
    assert geometry[0] > 1.4 * geometry[1] and texture[1] > 1.4 * texture[0]


def test_a_ply_gets_a_float_property(cli, head_file, tmp_path):
    assert cli("saliency", head_file, "-o", tmp_path / "map.ply", "--picture", tmp_path / "heat.jpg").code == 0
    vertices = trimesh.load(tmp_path / "map.ply", process=False).metadata["_ply_raw"]["vertex"]["data"]
    assert vertices["saliency"].dtype == np.float32
    assert vertices["saliency"][vertices["z"].argmax()] > 0.8 > 0.2 > vertices["saliency"][vertices["z"].argmin()]
    assert np.ptp(np.array(Image.open(tmp_path / "heat.jpg"))[:400, :, 0]) > 150


def test_a_glb_gets_an_attribute(cli, head_file, tmp_path, gltf_errors):
    assert cli("saliency", head_file, "-o", tmp_path / "map.glb", "--for", "geometry").code == 0
    assert all("_SALIENCY" in mesh.corner_data for mesh in facemap_core.load(tmp_path / "map.glb").meshes)
    assert gltf_errors(tmp_path / "map.glb") == set()


def test_the_uv_image_agrees_with_the_points(head, head_face, tmp_path):
    result = facemap_core.saliency(head, tmp_path / "map.png", size=512, anchors=head_face)
    skin, image = head.meshes[0], np.array(Image.open(tmp_path / "map.png")) / 255
    x, y = (skin.corner_data["uv0"][skin.corners].mean(axis=1) * 512).astype(int).T
    assert np.abs(image[y, x] - result.values[0][skin.triangles].mean(axis=1)).mean() < 0.01
    assert image.min() > 0.09


def test_no_uvs_no_image(head, head_face, tmp_path):
    with pytest.raises(facemap_core.InputError, match="no UVs"):
        facemap_core.saliency((head.meshes[0].points, head.meshes[0].triangles), tmp_path / "a.png", anchors=head_face)


@pytest.mark.parametrize("name", ["head1", "head2", "head3"])
def test_the_sites_land_where_the_study_put_them(shared, name):
    with (shared / "study" / "sites.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["head"] == name]
    face, scores = facemap_core.landmarks(shared / "study" / f"{name}.obj"), published_scores("overall")
    found = spread_scores(np.array([[float(row[axis]) for axis in "xyz"] for row in rows]), face, scores)
    assert spearmanr(found, [scores[row["name"]] for row in rows]).statistic > 0.95
