"""The other decimators. Each function cuts a job's head to a budget, and times only the peer's own work."""

from __future__ import annotations

import ctypes
import ctypes.util
import os
import shutil
import subprocess
import tempfile
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.race.heads import dressed, keys_at
from benchmarks.race.runs import Job, MissingPeerError
from facemap_core.formats.files import load, save
from facemap_core.image.codec import encode_picture
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Mesh, Model
from facemap_core.mesh.weld import unique_rows

PRUNE, PERMISSIVE = 1 << 3, 1 << 5  # meshopt_Simplify...
_GLTFPACK_TRIES = 4


def meshoptimizer(job: Job, budget: int, normals: float, uvs: float, flags: int = 0) -> Model:
    """simplifyWithUpdate, with normals and UVs as attributes of these weights."""
    simplify = _simplify_with_update()
    mesh = job.mesh
    slots = np.repeat(mesh.face_materials, 3)
    values = unique_rows(*mesh.corner_data.values())[1][mesh.corners.ravel()]
    first, index = unique_rows(mesh.triangles.ravel(), values, slots)
    points, rows = mesh.triangles.ravel()[first], mesh.corners.ravel()[first]
    positions = mesh.points[points]
    data = {name: values[rows] for name, values in mesh.corner_data.items()}
    attributes = np.hstack([data["normal"], data["uv0"]])
    weights = np.array([normals] * 3 + [uvs] * 2, np.float32)
    with job.timed():
        count = simplify(
            *(index.ctypes, len(index), positions.ctypes, len(positions), 12, attributes.ctypes, 20),
            *(weights.ctypes, 5 if uvs else 3, None, 3 * budget, 1.0, flags, None),
        )
    triangles = index[:count].reshape(-1, 3)
    lod = Mesh(
        positions,
        triangles,
        corner_data=data | {"normal": unit(attributes[:, :3]), "uv0": attributes[:, 3:]},
        face_data={"material": slots[first[triangles[:, 0]]]},
        shape_keys=keys_at(mesh, points, rows),
        materials=mesh.materials,
    )
    return Model((lod,))


def gltfpack(job: Job, budget: int, flags: str) -> Model:
    """The command on the file itself, so its time holds reading and writing. It is asked again if it overshoots."""
    if not (program := os.environ.get("GLTFPACK") or shutil.which("gltfpack")) or not shutil.which(program):
        raise MissingPeerError("run `npm install -g gltfpack`, or set GLTFPACK to the program")
    ratio = budget / job.model.triangle_count
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "lod.glb")
        for _ in range(_GLTFPACK_TRIES):
            command = [program, "-i", str(job.file), "-o", str(output), "-si", f"{ratio:.8f}", "-se", "1"]
            with job.timed():
                subprocess.run([*command, "-noq", "-ke", *flags.split()], check=True, capture_output=True)
            lod = load(output)
            if lod.triangle_count <= 1.02 * budget:
                break
            ratio *= budget / lod.triangle_count
    return Model(lod.meshes)


def blender(job: Job, budget: int, normals: str) -> Model:
    """The Decimate modifier's collapse."""
    bpy, mesh = _module("bpy", "pip install 'bpy==4.5.*' (Python 3.11)"), job.mesh
    data = bpy.data.meshes.new("head")
    data.vertices.add(len(mesh.points))
    data.loops.add(mesh.triangles.size)
    data.polygons.add(len(mesh.triangles))
    data.vertices.foreach_set("co", mesh.points.ravel())
    data.loops.foreach_set("vertex_index", mesh.triangles.ravel())
    data.polygons.foreach_set("loop_start", np.arange(0, mesh.triangles.size, 3, dtype=np.int32))
    data.polygons.foreach_set("material_index", np.ascontiguousarray(mesh.face_materials))
    for _ in mesh.materials:
        data.materials.append(None)
    data.uv_layers.new().uv.foreach_set("vector", mesh.corner_data["uv0"][mesh.corners].ravel())
    data.update(calc_edges=True)
    holder = bpy.data.objects.new("head", data)
    bpy.context.scene.collection.objects.link(holder)
    bpy.context.view_layer.update()
    holder.modifiers.new("Decimate", "DECIMATE").ratio = budget / len(mesh.triangles)
    with job.timed():
        result = holder.evaluated_get(bpy.context.evaluated_depsgraph_get()).data

    def read(items: Any, name: str, width: int, dtype: type) -> np.ndarray:
        values: np.ndarray = np.empty(len(items) * width, dtype)
        items.foreach_get(name, values)
        return values.reshape(-1, width)

    loops = read(result.loop_triangles, "loops", 3, np.int32)
    bare = _bare(
        read(result.vertices, "co", 3, np.float32),
        read(result.loop_triangles, "vertices", 3, np.int32),
        read(result.uv_layers[0].uv, "vector", 2, np.float32)[loops.ravel()],
        read(result.loop_triangles, "material_index", 1, np.int32),
        mesh.materials,
    )
    bpy.data.objects.remove(holder)
    bpy.data.meshes.remove(data)
    return Model((dressed(mesh, bare, normals),))


def meshlab(job: Job, budget: int, normals: str, planar: bool = True) -> Model:
    """Quadric edge collapse; on a textured head, the filter that counts UVs in the error."""
    pymeshlab, mesh = _module("pymeshlab", "pip install pymeshlab"), job.mesh
    textured = any(material.colour_texture for material in mesh.materials)
    # Only a file gives faces the texture number that the filter wants. Each material's UVs get a column of their own.
    uvs, slots = mesh.corner_data["uv0"][mesh.corners], mesh.face_materials
    stride = 2 * np.ceil(np.abs(uvs).max()) + 2
    uvs[..., 0] += stride * slots[:, None]
    image = Texture(EncodedImage("blank.png", encode_picture(np.zeros((4, 4, 3), np.uint8))))
    plain = _bare(mesh.points, mesh.triangles, uvs.reshape(-1, 2), 0 * slots, (Material("m", colour_texture=image),))
    meshes = pymeshlab.MeshSet()
    with tempfile.TemporaryDirectory() as folder:
        save(Model((plain,)), Path(folder, "head.obj"))
        meshes.load_new_mesh(str(Path(folder, "head.obj")))
    name = "meshing_decimation_quadric_edge_collapse" + "_with_texture" * textured
    if not hasattr(meshes, name):
        raise MissingPeerError("pymeshlab's filters did not load; install OpenGL's libraries (Debian: libopengl0)")
    with job.timed():
        getattr(meshes, name)(targetfacenum=budget, preservenormal=True, planarquadric=planar)
    result = meshes.current_mesh()
    result.compact()
    uvs = result.wedge_tex_coord_matrix().reshape(-1, 3, 2) * (1, -1) + (0, 1)
    slots = np.rint(uvs[..., 0].mean(axis=1) / stride).clip(0, len(mesh.materials) - 1)
    uvs[..., 0] -= stride * slots[:, None]
    bare = _bare(result.vertex_matrix(), result.face_matrix(), uvs.reshape(-1, 2), slots, mesh.materials)
    return Model((dressed(mesh, bare, normals),))


def _bare(
    points: np.ndarray, triangles: np.ndarray, uvs: np.ndarray, slots: np.ndarray, materials: tuple[Material, ...]
) -> Mesh:
    corners, faces = np.arange(triangles.size).reshape(-1, 3), {"material": slots.astype(np.int32)}
    return Mesh(points, triangles, corners, corner_data={"uv0": uvs}, face_data=faces, materials=materials)


def _module(name: str, way_out: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise MissingPeerError(f"{error}; run {way_out}") from None


def _simplify_with_update() -> Any:
    path = os.environ.get("MESHOPTIMIZER") or ctypes.util.find_library("meshoptimizer") or "libmeshoptimizer.so"
    try:
        function = ctypes.CDLL(path).meshopt_simplifyWithUpdate
    except (OSError, AttributeError):
        raise MissingPeerError("set MESHOPTIMIZER to its shared library, 0.25 or later (conda-forge has it)") from None
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    function.argtypes = [
        *(pointer, size, pointer, size, size, pointer, size),
        *(pointer, size, pointer, size, ctypes.c_float, ctypes.c_uint, pointer),
    ]
    function.restype = size
    return function
