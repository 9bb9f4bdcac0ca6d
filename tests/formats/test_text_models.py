"""OBJ, MTL, PLY and STL as scanners, old exporters and Windows save them."""

import struct

import numpy as np
import pytest
import trimesh
from format_files import SQUARE, noise_picture, split_glb, textured_square
from PIL import Image

import facemap_core
from facemap_core.formats.splats import holds_splats
from facemap_core.mesh.polygons import triangulate

SAVED = {
    "BOM and CRLF": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "tabs and a DOS end": lambda text: text.replace(" ", " \t").encode() + b"\x1a",
}


def facing_areas(mesh):
    a, b, c = mesh.points[mesh.triangles.T]
    return np.cross(b - a, c - a)[:, 2] / 2


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("suffix", [".obj", ".ply", ".gltf", ".stl"])
def test_text_as_it_is_really_saved(cli, tmp_path, way, suffix):
    picture = noise_picture(tmp_path / "skin.png")
    path = textured_square(tmp_path / f"a{suffix if suffix == '.ply' else '.obj'}", "skin.png")
    if suffix == ".gltf":
        facemap_core.save(facemap_core.load(path), path := tmp_path / "a.gltf")
    elif suffix == ".stl":
        trimesh.load_mesh(path).export(path := tmp_path / "a.stl", "stl_ascii")
    for file in {path, *tmp_path.glob("*.mtl")}:
        file.write_bytes(SAVED[way](file.read_text()))
    if (suffix, way) in ((".ply", "UTF-16"), (".gltf", "tabs and a DOS end")):
        assert cli("landmarks", path).refused("UTF-16" if suffix == ".ply" else "line")
    else:
        (mesh,) = facemap_core.load(path).meshes
        assert facing_areas(mesh).tolist() == [0.5, 0.5]
        assert suffix == ".stl" or mesh.materials[0].colour_texture.image.data == picture


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_decimal_commas_are_named(cli, tmp_path, suffix):
    path = textured_square(tmp_path / f"a{suffix}", "none.png")
    path.write_text(path.read_text().replace("1 1 0", "1,5 1 0"))
    assert cli("landmarks", path).refused("1,5", "decimal points")


def test_obj_with_windows_nans_short_uvs_and_no_mtl(tmp_path, gltf_errors, caplog):
    text = "mtllib C:\\art\\gone.mtl\nv 0 0 0 1\nv 1 0 0 1\nv 0 1 0 1\nvt 0.5\nvt -nan(ind) 1\n"
    (tmp_path / "a.obj").write_text(text + "vn -1.#IND00 1.#QNAN0 1\nusemtl skin\nf -3/1/1 -2/2/1 -1/1/-1\n")
    model = facemap_core.load(tmp_path / "a.obj")
    assert model.meshes[0].corner_data["uv0"].tolist() == [[0.5, 1], [0, 0], [0.5, 1]]
    facemap_core.save(model, tmp_path / "a.glb")
    assert "gone.mtl" in caplog.text
    assert (
        gltf_errors(tmp_path / "a.glb") == set() and split_glb(tmp_path / "a.glb")[0]["materials"][0]["name"] == "skin"
    )


@pytest.mark.parametrize("face", ["1 2 3", "1/1 2/1 3/1", "1//1 2//1 3//1", "1/ 2/ 3/", "1// 2/1/ 3", "1/1 2 3/1/1"])
def test_every_spelling_of_a_corner(tmp_path, face):
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvn 0 0 1\nf {face}")
    assert facing_areas(facemap_core.load(tmp_path / "a.obj").meshes[0]).tolist() == [0.5]


def test_an_obj_renamed_with_its_mtl_and_names_that_are_not_utf8(tmp_path, gltf_errors):
    (tmp_path / "new.mtl").write_bytes("newmtl mat\xe9riau\nKd 0,5 0,25 1\n".encode("cp1252"))
    (tmp_path / "new.obj").write_bytes(
        f"mtllib old.mtl\no t\xeate\n{SQUARE}".replace("skin", "mat\xe9riau").encode("cp1252")
    )
    facemap_core.save(facemap_core.load(tmp_path / "new.obj"), tmp_path / "a.glb")
    (mesh,) = facemap_core.load(tmp_path / "a.glb").meshes
    assert (mesh.name, mesh.materials[0].colour) == ("t?te", (0.5, 0.25, 1, 1)) and not gltf_errors(tmp_path / "a.glb")


def test_an_mtl_carries_opacity_emission_roughness_and_metalness_to_gltf(tmp_path, gltf_errors):
    levels = {"map_Kd": (200, 100, 50), "map_d": 64, "map_Ke": (9, 8, 7), "map_Pr": 30, "map_Pm": 220}
    for size, (keyword, level) in enumerate(levels.items(), 4):
        Image.new("L" if isinstance(level, int) else "RGB", (size, size), level).save(tmp_path / f"{keyword}.png")
    maps = "".join(f"{keyword} {keyword}.png\n" for keyword in levels)
    (tmp_path / "a.mtl").write_text(f"newmtl skin\n{maps}newmtl plain\nNs 250\nPm 1\nKe 4 2 0\nTr 0.25\n")
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{SQUARE}usemtl plain\nf 1/1 3/3 2/2\n")
    facemap_core.save(facemap_core.load(tmp_path / "a.obj"), tmp_path / "out" / "a.gltf")
    assert gltf_errors(tmp_path / "out" / "a.gltf") == set()
    tree = facemap_core.load(tmp_path / "out" / "a.gltf").document.document.tree
    skin, plain = tree["materials"]

    def texel(use):
        return Image.open(tmp_path / "out" / tree["images"][tree["textures"][use["index"]]["source"]]["uri"]).getpixel(
            (1, 1)
        )

    pbr = skin["pbrMetallicRoughness"]
    assert texel(pbr["baseColorTexture"]) == (200, 100, 50, 64) and skin["alphaMode"] == "BLEND"
    assert (
        texel(pbr["metallicRoughnessTexture"])[1:] == (30, 220) and pbr["metallicFactor"] == pbr["roughnessFactor"] == 1
    )
    assert texel(skin["emissiveTexture"]) == (9, 8, 7) and skin["emissiveFactor"] == [1, 1, 1]
    factors = {"baseColorFactor": [1, 1, 1, 0.75], "metallicFactor": 1, "roughnessFactor": 0.5}
    assert plain["pbrMetallicRoughness"] == factors and plain["emissiveFactor"] == [1, 0.5, 0]

    facemap_core.texture(tmp_path / "a.obj", tmp_path / "small.glb", max_bytes=5000, no_face=True)
    assert {image["mimeType"] for image in split_glb(tmp_path / "small.glb")[0]["images"]} == {
        "image/jpeg",
        "image/webp",
    }


@pytest.mark.parametrize(
    "rows", [[[0, 1, 2, 3, 4, -1, 3, 5, 4, -1]], [[0, 1, 2, 3], [2, 3, 4, 5]], [[0, 1, 2, 3, 3, 2, 2, 3, 4, 5]]]
)
def test_ply_with_triangle_strips(cli, tmp_path, rows):
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 6\nproperty float32 x\nproperty float32 y\n"
    header += f"property float32 z\nelement tristrips {len(rows)}\nproperty list int int vertex_indices\nend_header\n"
    points = np.array([[x, y, 0] for y in range(3) for x in range(2)], "<f4").tobytes()
    strips = b"".join(struct.pack(f"<{len(row) + 1}i", len(row), *row) for row in rows)
    (tmp_path / "a.ply").write_bytes(header.encode() + points + strips)
    assert cli("decimate", tmp_path / "a.ply", "-o", tmp_path / "b.PLY", "--ratio", 1, "--no-face").code == 0
    assert facing_areas(facemap_core.load(tmp_path / "a.ply").meshes[0]).tolist() == [0.5] * 4
    assert not holds_splats(tmp_path / "a.ply")


@pytest.mark.parametrize(
    ("kind", "names", "values"),
    [
        ("uchar", "red green blue", "255 188 0"),
        ("int", "r g b", "255 188 0"),
        ("float", "red green blue", "255 188 0"),
        ("double", "red green blue alpha", "1 0.737 0 1"),
        ("ushort", "diffuse_red diffuse_green diffuse_blue", "65535 48316 0"),
    ],
)
def test_ply_vertex_colours(tmp_path, kind, names, values):
    properties = [*(f"float {axis}" for axis in "xyz"), *(f"{kind} {name}" for name in names.split())]
    lines = ["ply", "format ascii 1.0", "element vertex 3", *(f"property {one}" for one in properties)]
    lines += ["element face 1", "property list uchar uint vertex_index", "end_header"]
    lines += [*(f"{point} {values}" for point in ("0 0 0", "1 0 0", "0 1 0")), "3 0 1 2"]
    (tmp_path / "a.ply").write_text("\n".join(lines))
    colours = facemap_core.load(tmp_path / "a.ply").meshes[0].corner_data["color0"]
    np.testing.assert_allclose(colours[:, :3], [[1, 0.503, 0]] * 3, atol=0.002)


def test_ply_with_several_textures(tmp_path):
    pictures = [noise_picture(tmp_path / f"{seed}.png", seed) for seed in range(2)]
    text = textured_square(tmp_path / "a.ply", "0.png\ncomment TextureFile 1.png").read_text()
    text = text.replace("face 1", "face 2").replace("end_header", "property int texnumber\nend_header")
    (tmp_path / "a.ply").write_text(text.replace("4 0 1 2 3", "3 0 1 2 1\n3 0 2 3 0"))
    (mesh,) = facemap_core.load(tmp_path / "a.ply").meshes
    assert [mesh.materials[slot].colour_texture.image.data for slot in mesh.face_materials] == pictures[::-1]


def test_stl_in_capitals_and_binary_stl_that_starts_like_text(tmp_path):
    box = trimesh.creation.box()
    (tmp_path / "a.STL").write_text(trimesh.exchange.stl.export_stl_ascii(box).upper())
    (tmp_path / "b.stl").write_bytes(b"solid" + box.export(file_type="stl")[5:] + bytes(2))
    for name in ("a.STL", "b.stl"):
        (mesh,) = facemap_core.load(tmp_path / name).meshes
        assert trimesh.Trimesh(mesh.points, mesh.triangles).volume == pytest.approx(1)


@pytest.mark.parametrize("corners", [4, 9, 2000])
@pytest.mark.parametrize("axes", [[0, 1, 2], [1, 0, 2], [2, 0, 1]])
def test_a_concave_polygon_is_cut_without_overlap(corners, axes):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    x, y = np.random.default_rng(corners).uniform(0.1, 1, corners) * [np.cos(angles), np.sin(angles)]
    points = np.c_[x, y, 0 * x][:, axes]
    a, b, c = points[triangulate(points, np.array([corners]))[0].T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() == pytest.approx(
        x @ np.roll(y, -1) - y @ np.roll(x, -1)
    )
