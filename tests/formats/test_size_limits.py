"""Small files that ask for too much are refused before the memory is taken."""

import gzip
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from format_files import DATA, glb, split_glb, square, textured_square

import facemap_core
from facemap_core.image.exr import encode_exr

PLY = (
    "ply\nformat binary_little_endian 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n{}"
)
FACES = "element face {}\nproperty list uchar int vertex_indices\nend_header\n"


@pytest.fixture
def refused(cli, tmp_path):
    facemap_core.load(DATA / "plain.glb")  # imports and compiles

    def run(name, data, *words, command="landmarks"):
        if data is not None:
            (tmp_path / name).write_bytes(data)
        cli(command, tmp_path / name)
        tracemalloc.start()
        try:
            finished = cli(command, tmp_path / name)
            assert tracemalloc.get_traced_memory()[1] < 20e6
        finally:
            tracemalloc.stop()
        assert finished.refused(name, *words), finished.err

    return run


def png_header(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99))) + chunk(b"IEND", b"")


def instanced(tree, count):
    tree["accessors"].append({"componentType": 5126, "count": count, "type": "VEC3"})
    tree["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"SCALE": len(tree["accessors"]) - 1}}}


def without_data(tree, count):
    for accessor in tree["accessors"]:
        accessor.pop("bufferView")
        accessor["count"] = count


def nested(tree):
    for _ in range(400):
        tree["extras"] = [tree.get("extras")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda tree: tree["accessors"][0].update(count=2**40), "limit of 50,000,000"),
        (lambda tree: without_data(tree, 40_000_000), "more than the file could hold"),
        (lambda tree: instanced(tree, 10**9), "limit of 50,000,000"),
        (lambda tree: instanced(tree, 10**6), "limit of 100,000"),
        (lambda tree: tree["bufferViews"][0].update(byteLength=2**40), "limit of 8 GiB"),
        (lambda tree: tree["nodes"][0].update(children=[0]), "own ancestor"),
        (lambda tree: tree["nodes"].extend({"children": [n // 2, n // 2]} for n in range(0, 120, 2)), "two parents"),
        (lambda tree: tree["nodes"][0].update(mesh=7), "/nodes/0/mesh"),
        (nested, "nested"),
    ],
)
def test_gltf(refused, change, words):
    tree, blob = square()
    change(tree)
    refused("a.glb", glb(tree, blob), words)


def test_many_nodes_on_one_mesh(refused):
    tree, blob = split_glb(DATA / "plain.glb")
    tree["meshes"][0]["primitives"] *= 100
    tree["nodes"] += [{"mesh": 0}] * 900
    refused("a.glb", glb(tree, blob), "limit of 50,000,000")


def test_meshopt_that_claims_gigabytes(refused):
    tree, blob = split_glb(DATA / "meshopt_ext.glb")
    view = next(view for view in tree["bufferViews"] if "extensions" in view)
    packing = view["extensions"]["EXT_meshopt_compression"]
    packing["count"] = 2**28
    view["byteLength"] = packing["count"] * packing["byteStride"]
    refused("a.glb", glb(tree, blob), "meshopt data is damaged")


@pytest.mark.parametrize("method", [b"\0\0\0", b"\1\0\0\0"])
def test_draco_whose_own_header_lies(refused, method):
    tree, blob = split_glb(DATA / "draco.glb")
    start, lie = blob.index(b"DRACO") + 8, method + b"\xff\xff\xff\xff\x03" * 2
    refused("a.glb", glb(tree, blob[:start] + lie + blob[start + len(lie) :]), "limit of 50,000,000")


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.ply", PLY.format(3, FACES.format(10**9)).encode(), "limit of 50,000,000"),
        ("a.ply", PLY.format(10**12, FACES.format(1)).encode(), "cut short"),
        ("a.ply", PLY.format(3, "property U99999999 name\n" + FACES.format(1)).encode(), "plain number"),
        ("a.ply", PLY.format(10**9, "property float scale_0\nend_header\n").encode(), "limit of 20,000,000"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\n" + b"f 1 2 3\n" * 9000, "share one edge"),
        ("a.obj", b"v 0 0 0\n" * 3 + b"f 1 2 3\n", "no area"),
        ("a.stl", bytes(80) + struct.pack("<I", 2**31) + bytes(50), "cut short"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf" + b" 1 2 3 4 3" * 3000, "limit of 10,000"),
        ("a.spz", gzip.compress(struct.pack("<4sII4B", b"NGSP", 3, 2**31, 0, 12, 0, 0)), "limit of 20,000,000"),
        (
            "a.spz",
            gzip.compress(struct.pack("<4sII4B", b"NGSP", 3, 1, 0, 12, 0, 0)) + gzip.compress(bytes(10**6)) * 999,
            "damaged",
        ),
    ],
    ids=range(10),
)
def test_other_models(refused, name, data, words):
    refused(name, data, words)


@pytest.mark.parametrize("name", ["a.glb", "a.obj", "a.spz"])
def test_a_file_that_is_too_large_is_not_read(refused, tmp_path, name):
    with (tmp_path / name).open("wb") as stream:
        stream.truncate(9 << 30)  # sparse, so it takes no room
    refused(name, None, "limit of 8 GiB")
    (tmp_path / name).unlink()


@pytest.mark.parametrize("command", ["landmarks", "contrast"])
def test_pictures(refused, command):
    refused("a.png", png_header(20_000, 20_000), "268 megapixels", command=command)
    small = encode_exr(np.zeros((4, 4, 3), "f4"))
    refused(
        "a.exr",
        small.replace(struct.pack("<4i", 0, 0, 3, 3), struct.pack("<4i", 0, 0, 10**8, 3)),
        "268",
        command=command,
    )
    ktx2 = (DATA / "etc1s.ktx2").read_bytes()
    refused("ktx2.png", ktx2[:20] + struct.pack("<II", 30_000, 30_000) + ktx2[28:], "268", command=command)


def test_a_texture_of_16384_a_side_is_carried_and_a_larger_one_refused(refused, tmp_path):
    source = textured_square(tmp_path / "a.obj", "skin.png")
    (tmp_path / "skin.png").write_bytes(png_header(16384, 16384))
    assert facemap_core.load(source).meshes[0].materials[0].colour_texture
    (tmp_path / "skin.png").write_bytes(png_header(50_000, 50_000))
    refused("a.obj", None, "skin.png", "268 megapixels")


def test_a_panorama_that_claims_too_many_pixels(tmp_path):
    from facemap_core.perception.studio import read_panorama

    (tmp_path / "sky.hdr").write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 60000 +X 60000\n" + bytes(64))
    with pytest.raises(facemap_core.InputError, match="past the limit"):
        read_panorama(tmp_path / "sky.hdr")


def test_arrays_with_too_many_faces_on_an_edge():
    points = np.random.default_rng(0).normal(size=(2002, 3))
    with pytest.raises(facemap_core.InputError, match="share one edge"):
        facemap_core.decimate((points, [(0, 1, tip) for tip in range(2, 2002)]), ratio=0.5, no_face=True)
