"""Run by test_addon_zip.py in a Python that has only what Blender has: python installed.py ZIP RESULT PATH..."""

import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def drive(archive, folder):
    import bpy

    assert not any(find_spec(name) for name in ("numba", "cv2", "PIL", "facemap_core", "torch"))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)
    package, ops, driven = "bl_ext.user_default.facemap3d", bpy.ops.facemap, set()

    def run(name, **properties):
        assert getattr(ops, name)(**properties) == {"FINISHED"}, name
        driven.add(name)

    run("add_sample")
    run("place_anchors")
    run("remove_anchors")
    run("landmarks")
    run("saliency", size=64)
    run("clear_heat_map")
    run("decimate", triangles=6000)
    run("make_lods", ratio=0.1, levels=2)
    sources = sorted((obj for obj in bpy.context.selected_objects if obj.type == "MESH"), key=lambda obj: obj.name)
    character = import_module(f"{package}.bridge.character").Character(sources)
    anchors = import_module(f"{package}.anchors").anchor_positions(character)
    job = import_module(f"{package}.jobs").Job("decimate", character.model, triangles=6000, anchors=anchors)
    job.start()
    job.finished(wait=None)
    lods = [bpy.data.objects[f"{obj.name}_LOD1"] for obj in sources]
    same = [
        [list(vertex.co) for vertex in obj.data.vertices] == mesh.points.tolist()
        for obj, mesh in zip(lods, job.result()[0].model.meshes, strict=True)
    ]
    run("show_lod", level=0)
    bpy.context.view_layer.objects.active = sources[0]
    run("paint", role="LOCK")
    bpy.ops.object.mode_set(mode="OBJECT")
    for obj in sources:
        obj.select_set(True)
    run("compare", filepath=str(folder / "report.html"))
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 2, False  # EEVEE starts slowly
    run("contrast", source="HEAD")
    run("stimuli", directory=str(folder / "stimuli"), distortions={"jpeg"}, levels="6", size=128, patch_files=False)
    photo = str(folder / "photo.png")
    run("skin")
    run("skin_remove")
    run("skin_edit", tan=1)
    run("skin_maps")
    run("skin_match", photo=photo)
    run("skin_correct", photo=photo)
    run("skin_audit", photos=photo, output=str(folder / "audit"))
    run("texture", size=256)
    run("splats", count=500)
    next(obj for obj in bpy.data.objects if obj.name.endswith("_splats")).select_set(True)
    run("export_splats", filepath=str(folder / "splats.ply"))
    run("import_splats", filepath=str(folder / "splats.ply"))
    result = {
        "same": same,
        "triangles": sum(len(obj.data.polygons) for obj in lods),
        "core": import_module("facemap_core").__file__,
        "undriven": sorted(set(dir(ops)) - driven),
    }
    bpy.ops.preferences.addon_disable(module=package)
    left = dir(ops)
    import_module("facemap_core").__version__ = "0.0.1"  # as after an upgrade without a restart
    bpy.ops.preferences.addon_enable(module=package)  # a script that ends with it enabled must still exit
    return result | {"left": left, "version": import_module("facemap_core").__version__}


if __name__ == "__main__":
    sys.path += sys.argv[3:]
    Path(sys.argv[2]).write_text(json.dumps(drive(sys.argv[1], Path(sys.argv[2]).parent)))
