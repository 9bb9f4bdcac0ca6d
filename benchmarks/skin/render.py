"""Render heads of known skin albedo in Cycles: six ITA groups under Blender's eight HDRIs.

python -m benchmarks.skin.render OUT [HEAD.glb ...] [--repeats N] [--seed N] [--threads N]

The heads take turns, after the sample head. Each picture is linear light (.exr), beside its true CIELAB (.json).
"""

from __future__ import annotations

import argparse
import json
from itertools import product
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix
from skimage.color import lab2rgb

from facemap_core import landmarks, load
from facemap_core.face.regions import REGIONS, region_of
from facemap_core.image.colour import to_linear
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.material import Material
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Surface
from facemap_core.render.shading import Renderer
from facemap_core.sample.head import sample_head

# CIELAB near the middle of each ITA group. They are not drawn from the product's skin model.
TONES = ((73, 10, 13), (68, 11, 16.5), (62.5, 12, 18), (56.5, 13, 19.5), (46.5, 13, 19), (33, 11, 14))
HDRIS = sorted(Path(bpy.utils.system_resource("DATAFILES"), "studiolights", "world").glob("*.exr"))
SIZE, SAMPLES = 320, 24


class Stage:
    """One head in a scene of its own, upright, with its eyes one unit apart."""

    def __init__(self, model: Model) -> None:
        bpy.ops.wm.read_homefile(use_empty=True)
        surface, face = Surface.of(model), landmarks(model)
        renderer = Renderer(surface)
        triangle, weights = renderer.fragments(face.camera(256)).hits
        region = region_of(interpolate(surface.points, surface.triangles[triangle], weights), face)
        bare = np.isin(region, [REGIONS.index(name) for name in ("cheeks", "nose", "forehead")])
        self.albedo = np.median(renderer.albedo(triangle[bare], weights[bare])[:, :3], axis=0)
        piece = surface.islands[surface.triangles[:, 0]]
        is_skin = piece == np.bincount(piece[triangle[bare]]).argmax()

        mesh = bpy.data.meshes.new("head")
        points = face.to_local(surface.points)[:, [0, 2, 1]] * (1, -1, 1)
        mesh.from_pydata(points.tolist(), [], surface.triangles.tolist(), shade_flat=False)
        mesh.uv_layers.new().uv.foreach_set("vector", (surface.uvs[surface.corners] * (1, -1) + (0, 1)).ravel())
        self.shaders = [(skin, *_shader(mesh, material)) for material in surface.materials for skin in (False, True)]
        mesh.polygons.foreach_set("material_index", 2 * surface.face_materials + is_skin)
        self.scene = scene = bpy.context.scene
        scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        for obj in (scene.camera, bpy.data.objects.new("head", mesh)):
            scene.collection.objects.link(obj)
        scene.world = bpy.data.worlds.new("world")
        scene.world.use_nodes = True
        tree = scene.world.node_tree
        self.sky = tree.nodes.new("ShaderNodeTexEnvironment")
        tree.links.new(self.sky.outputs[0], tree.nodes["Background"].inputs[0])
        scene.render.engine, scene.render.use_persistent_data = "CYCLES", True
        scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.max_bounces = SAMPLES, False, 4
        scene.render.resolution_x = scene.render.resolution_y = SIZE
        scene.render.image_settings.file_format = "OPEN_EXR"

    def render(self, lab: np.ndarray, hdri: Path, random: np.random.Generator, path: Path) -> None:
        gain, eyes = to_linear(lab2rgb(lab)) / self.albedo, random.uniform(0.85, 1.15)
        roughness = random.uniform(0.35, 0.55)
        for skin, colour, scale, shader in self.shaders:
            scale.default_value = colour * (gain if skin else eyes)
            shader.inputs["Roughness"].default_value = roughness if skin else 0.2
        self.sky.image = bpy.data.images.load(str(hdri), check_existing=True)
        self.sky.texture_mapping.rotation[2] = random.uniform(0, 2 * np.pi)
        yaw, pitch = np.radians(random.uniform((-20, -8), (20, 8)))
        turn = Matrix.Rotation(yaw, 4, "Z") @ Matrix.Rotation(np.pi / 2 + pitch, 4, "X")
        self.scene.camera.matrix_world = Matrix.Translation((0, 0, -0.25)) @ turn @ Matrix.Translation((0, 0, 10))
        self.scene.camera.data.lens = 125
        self.scene.render.filepath = str(path)
        bpy.ops.render.render(write_still=True)


def _shader(mesh: bpy.types.Mesh, source: Material) -> tuple[np.ndarray, bpy.types.NodeSocket, bpy.types.Node]:
    material = bpy.data.materials.new(source.name)
    material.use_nodes = True
    mesh.materials.append(material)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    shader, scale = nodes["Principled BSDF"], nodes.new("ShaderNodeVectorMath")
    shader.inputs["IOR"].default_value, scale.operation, scale.inputs[0].default_value = 1.4, "MULTIPLY", (1, 1, 1)
    links.new(scale.outputs[0], shader.inputs["Base Color"])
    if source.colour_texture:
        image, data = nodes.new("ShaderNodeTexImage"), source.colour_texture.image.data
        if (name := f"{len(data)}") not in bpy.data.images:
            made = bpy.data.images.new(name, 1, 1, alpha=True)
            made.pack(data=data, data_len=len(data))
            made.source = "FILE"
        image.image = bpy.data.images[name]
        links.new(image.outputs["Color"], scale.inputs[0])
        if source.alpha != "OPAQUE":
            links.new(image.outputs["Alpha"], shader.inputs["Alpha"])
    return np.array(source.colour[:3]), scale.inputs[1], shader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("heads", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=0, help="0 takes every core")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    random, heads = np.random.default_rng(args.seed), [None, *args.heads]
    shots = list(product(range(args.repeats), range(len(TONES)), range(len(HDRIS))))
    for number, head in enumerate(heads):
        stage = Stage(load(head) if head else sample_head(rigged=False))
        if args.threads:
            stage.scene.render.threads_mode, stage.scene.render.threads = "FIXED", args.threads
        for repeat, group, sky in (shot for shot in shots if sum(shot) % len(heads) == number):
            lab = TONES[group] + random.uniform(-1, 1, 3) * (1.5, 2, 1.5)
            path = args.output.absolute() / f"{head.stem if head else 'sample'}_{group}_{HDRIS[sky].stem}_{repeat}.exr"
            stage.render(lab, HDRIS[sky], random, path)
            path.with_suffix(".json").write_text(json.dumps({"version": 1, "lab": lab.tolist()}))


if __name__ == "__main__":
    main()
