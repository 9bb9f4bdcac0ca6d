"""OBJ, PLY and STL."""

import struct

import numpy as np
import pytest
import trimesh
from core_shapes import as_trimesh, at_corners, blob
from PIL import Image

import facemap_core
from facemap_core import Mesh, Model

OBJ = """mtllib two.mtl
o Left
v 0 0 0
v 1 0 0
v 1 1 0
v 0 1 0
vt 0 0
vt 1 0
vt 1 1
vt 0 1
usemtl skin tone
f 1/1 2/2 3/3 4/4
o Right
v 2 0 0
v 4 0 0
v 4 2 0
v 3.5 0.5 0
usemtl plain
f -4 -3 -2 -1
"""
MTL = r"""newmtl skin tone
Kd 1 0.5 0.25
Ns 42
map_Kd -s 1 1 1 C:\art\Skin Map.PNG
map_Ks spec.png
newmtl plain
d 0.5
"""


def write_obj(folder, respell=str):
    folder.mkdir()
    Image.new("RGB", (4, 4), "red").save(folder / "skin map.png")
    Image.new("RGB", (4, 4), "blue").save(folder / "spec.png")
    (folder / "two.mtl").write_bytes(respell(MTL).encode())
    (folder / "two.OBJ").write_bytes(respell(OBJ).encode())
    return folder / "two.OBJ"


@pytest.mark.parametrize(
    "respell",
    [
        str,
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", " \n\n  "),
        lambda t: t.replace("v ", "v\t"),
    ],
)
def test_obj_with_objects_polygons_and_materials(tmp_path, respell):
    left, right = facemap_core.load(write_obj(tmp_path / "in", respell)).meshes
    assert (left.name, right.name) == ("Left", "Right")
    np.testing.assert_allclose(at_corners(left, "uv0"), left.points[left.triangles][..., :2] * (1, -1) + (0, 1))
    assert (
        left.materials[0].colour == (1, 0.5, 0.25, 1) and left.materials[0].colour_texture.image.preview[0, 0, 0] == 255
    )
    assert as_trimesh(right).area == pytest.approx(1.0) and right.materials[0].alpha == "BLEND"


def test_obj_is_written_with_every_statement_and_texture(tmp_path, gltf_errors):
    model = facemap_core.load(write_obj(tmp_path / "in"))
    (tmp_path / "spec.png").write_bytes(b"somebody else's")
    facemap_core.save(model, tmp_path / "out.obj")
    again, library = facemap_core.load(tmp_path / "out.obj"), (tmp_path / "out.mtl").read_text()
    assert [(m.name, m.materials[0].name) for m in again.meshes] == [("Left", "skin tone"), ("Right", "plain")]
    assert "Ns 42" in library and "map_Kd -s 1 1 1 " in library and len(again.files) == 4
    assert (tmp_path / "spec.png").read_bytes() == b"somebody else's"
    facemap_core.save(model, tmp_path / "out.glb")
    assert gltf_errors(tmp_path / "out.glb") == set()


def test_the_sources_mtl_is_never_overwritten(tmp_path):
    source = write_obj(tmp_path / "in").rename(tmp_path / "in" / "other.obj")
    with pytest.raises(facemap_core.InputError, match=r"two\.mtl: is a source"):
        facemap_core.save(facemap_core.load(source), tmp_path / "in" / "two.obj")


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".glb", ".gltf"])
def test_another_reader_sees_the_same_solid(tmp_path, suffix):
    points, triangles = blob(0, 2)
    mesh = Mesh(points, triangles, corner_data={"color0": np.abs(points) / 2}, placements=np.diag([-2.0, 1, 1, 1]))
    facemap_core.save(Model((mesh,)), path := tmp_path / f"blob{suffix}")
    assert trimesh.load_mesh(path).volume == pytest.approx(2 * as_trimesh(mesh).volume)
    (again,) = facemap_core.load(path).meshes
    assert len(again.points) == len(points)
    if suffix != ".stl":
        np.testing.assert_allclose(
            np.sort(at_corners(again, "color0").ravel()), np.sort(at_corners(mesh, "color0").ravel()), atol=0.01
        )


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_with_triangles_and_quads_mixed(tmp_path, encoding):
    points, faces = (
        [(0, 0, 0, 1), (1, 0, 0, 2), (1, 1, 0, 3), (0, 1, 0, 4), (2, 0, 0, 5)],
        [(3, 1, 4, 2), (4, 0, 1, 2, 3)],
    )
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "heat"))
    header = f"ply\nformat {encoding} 1.0\nelement vertex 5\n{properties}"
    header += "element face 2\nproperty list uchar int vertex_indices\nend_header\n"
    order = ">" if "big" in encoding else "<"
    body = b"".join(
        [*(struct.pack(order + "4f", *p) for p in points), *(struct.pack(f"{order}B{f[0]}i", *f) for f in faces)]
    )
    if encoding == "ascii":
        body = "".join(" ".join(map(str, row)) + "\n" for row in points + faces).encode()
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    (mesh,) = facemap_core.load(tmp_path / "a.ply").meshes
    assert as_trimesh(mesh).area == pytest.approx(1.5) and mesh.point_data["heat"][:, 0].tolist() == [1, 2, 3, 4, 5]


def test_ascii_stl(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl", "stl_ascii")
    assert as_trimesh(facemap_core.load(tmp_path / "box.stl").meshes[0]).is_watertight


def test_a_real_obj_keeps_its_texture(shared, cli, tmp_path):
    folder = shared / "heads" / "formats"
    assert cli("decimate", folder / "head_triangulated.obj", "-o", tmp_path / "lod.obj", "--triangles", 1000).code == 0
    (mesh,) = facemap_core.load(tmp_path / "lod.obj").meshes
    assert len(mesh.triangles) == 1000
    assert mesh.materials[0].colour_texture.image.data == (folder / "lambertian_1k.jpg").read_bytes()
