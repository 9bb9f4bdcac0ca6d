"""Blender's view of glTF files: python blender_opinion.py OUT.npz FILE...

For file i, `normals{i}` is a Cycles render of its shading normals from the front, with alpha, and `corners{i}` holds
the position, UV and MikkTSpace tangent of each corner, in glTF's axes.
"""

import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

SIZE = 192


def corners(mesh):
    mesh.calc_tangents()
    rows = []
    for loop, uv in zip(mesh.loops, mesh.uv_layers[0].data, strict=True):
        (x, y, z), (tx, ty, tz) = mesh.vertices[loop.vertex_index].co, loop.tangent
        rows.append((x, z, -y, uv.uv[0], 1 - uv.uv[1], tx, tz, -ty, loop.bitangent_sign))
    return rows


def show_normals(material):
    nodes, links = material.node_tree.nodes, material.node_tree.links
    mapped = [node for node in nodes if node.type == "NORMAL_MAP"]
    shift = nodes.new("ShaderNodeVectorMath")
    shift.inputs[1].default_value = (1, 1, 1)
    links.new((mapped[0] if mapped else nodes.new("ShaderNodeNewGeometry")).outputs["Normal"], shift.inputs[0])
    links.new(shift.outputs[0], nodes["Material Output"].inputs["Surface"])
    material.cycles.emission_sampling = "NONE"


def render(frame):
    scene = bpy.context.scene
    scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    scene.collection.objects.link(scene.camera)
    low, high = frame
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", max(high - low)
    scene.camera.location, scene.camera.rotation_euler = (low + high) / 2 - (0, 5, 0), (np.pi / 2, 0, 0)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    scene.render.resolution_x = scene.render.resolution_y = SIZE
    scene.render.film_transparent, scene.render.image_settings.file_format = True, "OPEN_EXR"
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = str(Path(folder) / "normals.exr")
        bpy.ops.render.render(write_still=True)
        return np.reshape(bpy.data.images.load(scene.render.filepath).pixels[:], (SIZE, SIZE, 4)) - (1, 1, 1, 0)


def main(output, *files):
    results, frame = {}, None
    for number, file in enumerate(files):
        bpy.ops.wm.read_factory_settings(use_empty=True)
        bpy.ops.import_scene.gltf(filepath=file, disable_bone_shape=True)
        objects = [item for item in bpy.context.scene.objects if item.type == "MESH"]
        if frame is None:
            posed = [item.evaluated_get(bpy.context.evaluated_depsgraph_get()) for item in objects]
            points = np.array([item.matrix_world @ vertex.co for item in posed for vertex in item.data.vertices])
            frame = points.min(axis=0), points.max(axis=0)
        for item in objects:
            if not item.data.materials:
                item.data.materials.append(bpy.data.materials.new("plain"))
                item.data.materials[0].use_nodes = True
        for material in bpy.data.materials:
            show_normals(material)
        results[f"corners{number}"] = [row for item in objects if item.data.uv_layers for row in corners(item.data)]
        results[f"normals{number}"] = render(frame)
    np.savez(output, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
