"""Reading and making test files, with no code of the product's."""

import json
import struct
from pathlib import Path

import numpy as np
from PIL import Image

DATA = Path(__file__).with_name("data")
SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl skin\nf 1/1 2/2 3/3 4/4\n"


def split_glb(path):
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    return json.loads(data[20 : 20 + length]), data[28 + length :]


def glb(tree, blob):
    text = json.dumps(tree).encode()
    text, blob = text + b" " * (-len(text) % 4), blob + bytes(-len(blob) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(blob), len(text), b"JSON")
    return header + text + struct.pack("<I4s", len(blob), b"BIN\0") + blob


def square(image=None, buffer=None):
    """A strip of two triangles, with neither indices nor normals: the JSON and the buffer."""
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], "f4")
    blob = points.tobytes() + points[:, :2].tobytes()
    rows = {"componentType": 5126, "count": 4}
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5}]}],
        "accessors": [
            {"bufferView": 0, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0], **rows},
            {"bufferView": 1, "type": "VEC2", **rows},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 48}, {"buffer": 0, "byteOffset": 48, "byteLength": 32}],
        "buffers": [{"byteLength": len(blob)} | ({"uri": buffer} if buffer else {})],
    }
    if image:
        tree["meshes"][0]["primitives"][0]["material"] = 0
        tree["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]
        tree |= {"textures": [{"source": 0}], "images": [image if isinstance(image, dict) else {"uri": image}]}
    return tree, blob


def textured_square(path, reference):
    """A .glb, .obj or .ply whose colour map is named `reference`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".glb":
        path.write_bytes(glb(*square(reference)))
    elif path.suffix == ".obj":
        path.with_suffix(".mtl").write_text(f"newmtl skin\nmap_Kd {reference}\n", "utf-8", "surrogateescape")
        path.write_text(f"mtllib {path.stem}.mtl\n{SQUARE}")
    else:
        header = f"ply\nformat ascii 1.0\ncomment TextureFile {reference}\nelement vertex 4\n"
        header += "".join(f"property float {name}\n" for name in "xyzst")
        header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
        path.write_text(header + "0 0 0 0 0\n1 0 0 1 0\n1 1 0 1 1\n0 1 0 0 1\n4 0 1 2 3\n", "utf-8", "surrogateescape")
    return path


def noise_picture(path, seed=0):
    """Writes a PNG that is like no other, and gives its bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)).save(path, "PNG")
    return path.read_bytes()


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def with_ktx2(path):
    """Writes the plain head with KTX2 textures and no fallback."""
    tree, blob = split_glb(DATA / "plain.glb")
    for image in tree["images"]:
        data = (DATA / ("uastc.ktx2" if "lashes" in image["name"] else "etc1s.ktx2")).read_bytes()
        tree["bufferViews"][image["bufferView"]] |= {"byteOffset": len(blob), "byteLength": len(data)}
        blob += data + bytes(-len(data) % 4)
        image["mimeType"] = "image/ktx2"
    for texture in tree["textures"]:
        texture["extensions"] = {"KHR_texture_basisu": {"source": texture.pop("source")}}
    tree["buffers"][0]["byteLength"] = len(blob)
    tree["extensionsUsed"] = tree["extensionsRequired"] = ["KHR_texture_basisu"]
    path.write_bytes(glb(tree, blob))
    return path
