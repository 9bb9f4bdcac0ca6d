"""Renders stimuli in a headless Blender of their own, so that no user's scene is touched.

The other end is facemap_core/perception/blender_renderer.py. Each line of input is one head, as JSON. Everything
arrives in Blender's axes.
"""

from __future__ import annotations

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import bpy
import numpy as np


def serve(studio: dict[str, Any]) -> None:
    scene = build_studio(studio)
    head = add_object(scene, bpy.data.meshes.new("Head"))
    for line in sys.stdin:
        job = json.loads(line)
        old, head.data = head.data, build_mesh(job["mesh"])
        bpy.data.batch_remove([old, *bpy.data.materials])
        for material in job["materials"]:
            head.data.materials.append(build_material(material, "Colour" in head.data.attributes))
        bpy.data.batch_remove([image for image in bpy.data.images if not Path(image.filepath).exists()])
        for path, matrix in job["views"].items():
            scene.camera.matrix_world, scene.render.filepath = np.transpose(matrix).tolist(), path
            bpy.ops.render.render(write_still=True)
        print(f"\n{studio['done']}", flush=True)


def build_studio(studio: dict[str, Any]) -> bpy.types.Scene:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    set_renderer(scene, studio)
    add_lights(scene, studio)
    lens = bpy.data.cameras.new("Camera")
    lens.angle, lens.clip_start, lens.clip_end = np.radians(studio["field_of_view"]), 0.05, 2.0
    scene.camera = add_object(scene, lens)
    return scene


def set_renderer(scene: bpy.types.Scene, studio: dict[str, Any]) -> None:
    render = scene.render
    if studio["renderer"] == "cycles":
        render.engine, scene.cycles.samples, scene.cycles.seed = "CYCLES", studio["samples"], studio["seed"]
        scene.cycles.use_denoising = import_module("_cycles").with_openimagedenoise  # Debian's Blender lacks it
        scene.cycles.transparent_max_bounces = 32  # for layers of hair cards
    else:
        render.engine = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
        scene.eevee.taa_render_samples = studio["samples"]
    render.resolution_x = render.resolution_y = studio["size"]
    render.resolution_percentage, render.dither_intensity, render.use_persistent_data = 100, 0.0, True
    render.image_settings.file_format, render.image_settings.color_mode = "BMP", "RGB"
    scene.view_settings.view_transform, scene.view_settings.look = "Standard", "None"


def add_lights(scene: bpy.types.Scene, studio: dict[str, Any]) -> None:
    """The HDRI lights the head, but the camera sees a plain grey."""
    sun = bpy.data.lights.new("Rim", "SUN")
    sun.energy, sun.angle = studio["rim_strength"], np.radians(5)
    add_object(scene, sun).matrix_world = np.transpose(studio["rim"]).tolist()
    scene.world = bpy.data.worlds.new("Studio")
    tree = node_tree(scene.world)
    panorama = add_node(tree, "TexEnvironment", image=bpy.data.images.load(studio["panorama"]))
    lit, plain = add_node(tree, "Background", panorama.outputs[0]), add_node(tree, "Background")
    plain.inputs[0].default_value = (*[studio["background"]] * 3, 1)
    mix = add_node(
        tree, "MixShader", add_node(tree, "LightPath").outputs["Is Camera Ray"], lit.outputs[0], plain.outputs[0]
    )
    add_node(tree, "OutputWorld", mix.outputs[0])


def build_mesh(path: str) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new("Head")
    with np.load(path) as arrays:
        mesh.from_pydata(arrays["points"], [], arrays["triangles"].tolist(), shade_flat=False)
        mesh.polygons.foreach_set("material_index", arrays["materials"])
        mesh.uv_layers.new().uv.foreach_set("vector", arrays["uvs"].ravel())
        if "colours" in arrays:
            mesh.attributes.new("Colour", "FLOAT_COLOR", "CORNER").data.foreach_set("color", arrays["colours"].ravel())
        if bpy.app.version >= (4, 5):
            normals = mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "CORNER")
            normals.data.foreach_set("vector", arrays["normals"].ravel())
        else:
            mesh.normals_split_custom_set(arrays["normals"].reshape(-1, 3))
    return mesh


def build_material(wanted: dict[str, Any], painted: bool) -> bpy.types.Material:
    material = bpy.data.materials.new("Surface")
    tree = node_tree(material)
    shader = add_node(tree, "BsdfPrincipled")
    add_node(tree, "OutputMaterial", shader.outputs[0])
    colour, alpha = add_node(tree, "RGB").outputs[0], add_node(tree, "Value").outputs[0]
    colour.default_value, alpha.default_value = wanted["colour"], wanted["colour"][3]
    layers = [add_node(tree, "VertexColor", layer_name="Colour")] if painted else []
    for layer in layers + ([image_node(tree, wanted["colour_texture"], "sRGB")] if wanted["colour_texture"] else []):
        colour = add_node(tree, "VectorMath", colour, layer.outputs["Color"], operation="MULTIPLY").outputs[0]
        alpha = add_node(tree, "Math", alpha, layer.outputs["Alpha"], operation="MULTIPLY").outputs[0]
    tree.links.new(colour, shader.inputs["Base Color"])
    if wanted["alpha"] == "MASK":
        test = add_node(tree, "Math", alpha, operation="GREATER_THAN")
        test.inputs[1].default_value, alpha = wanted["cutoff"], test.outputs[0]
    if wanted["alpha"] != "OPAQUE":
        tree.links.new(alpha, shader.inputs["Alpha"])
    if wanted["normal_texture"]:
        decoder = add_node(tree, "NormalMap")
        tree.links.new(image_node(tree, wanted["normal_texture"], "Non-Color").outputs[0], decoder.inputs["Color"])
        tree.links.new(decoder.outputs[0], shader.inputs["Normal"])
    return material


def image_node(tree: bpy.types.NodeTree, path: str, space: str) -> bpy.types.Node:
    image = next((image for image in bpy.data.images if image.filepath == path), None)
    if image is None:
        image = bpy.data.images.load(path)
        image.colorspace_settings.name, image.alpha_mode = space, "CHANNEL_PACKED"
    return add_node(tree, "TexImage", image=image)


def add_object(scene: bpy.types.Scene, data: bpy.types.ID) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(obj)
    return obj


def node_tree(owner: Any) -> bpy.types.NodeTree:
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def add_node(tree: bpy.types.NodeTree, kind: str, *inputs: bpy.types.NodeSocket, **settings: Any) -> bpy.types.Node:
    node = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in settings.items():
        setattr(node, name, value)
    for source, target in zip(inputs, node.inputs, strict=False):
        tree.links.new(source, target)
    return node
