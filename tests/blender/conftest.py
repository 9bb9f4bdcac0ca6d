"""Fixtures for the add-on, run from the source tree inside the bpy module. Without bpy, this folder is skipped."""

import importlib.util
import os
import tempfile

import numpy as np
import pytest
from PIL import Image

from facemap_core import save
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Renderer
from facemap_core.sample.head import sample_head

# Blender reads this once, on import: tests never see or change the developer's own preferences.
_RESOURCES = tempfile.TemporaryDirectory(prefix="facemap3d-blender-")
os.environ["BLENDER_USER_RESOURCES"] = _RESOURCES.name

if importlib.util.find_spec("bpy"):
    importlib.import_module("bpy")  # bmesh and mathutils exist only after this
else:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def registered():
    import bpy

    import blender_addon

    blender_addon.register()
    yield bpy
    blender_addon.unregister()
    bpy.ops.wm.read_homefile(use_empty=True)  # with a driver's namespace alive, the module hangs on exit


@pytest.fixture
def bpy(registered):
    """The bpy module, with an empty scene and the add-on registered."""
    registered.ops.wm.read_homefile(use_empty=True)
    return registered


@pytest.fixture
def select(bpy):
    """select(*objects) selects only these, and makes the first one active."""

    def run(*objects):
        bpy.context.view_layer.update()
        for obj in bpy.context.view_layer.objects:
            obj.select_set(obj in objects)
        bpy.context.view_layer.objects.active = objects[0] if objects else None

    return run


@pytest.fixture(scope="session")
def head_blend(registered, tmp_path_factory):
    """A .blend file of the small sample head: five meshes with shape keys and textures, on an armature."""
    from blender_addon.bridge.importing import import_gltf

    folder = tmp_path_factory.mktemp("head")
    save(sample_head(0, texture_size=256), folder / "head.glb")
    registered.ops.wm.read_homefile(use_empty=True)
    import_gltf(folder / "head.glb")
    registered.ops.wm.save_as_mainfile(filepath=str(folder / "head.blend"), copy=True)
    return folder / "head.blend"


@pytest.fixture
def head(head_blend, bpy, select):
    """The meshes of the sample head by name (Head, Eyes, Teeth, Tongue, Lashes), selected, with Head active."""
    bpy.ops.wm.open_mainfile(filepath=str(head_blend), load_ui=False)
    meshes = {obj.name: obj for obj in bpy.data.objects if obj.type == "MESH"}
    select(meshes["Head"], *meshes.values())
    return meshes


@pytest.fixture
def scene_state(bpy):
    """scene_state() gives a value that differs if data is added or removed, or an object is renamed or re-meshed."""

    def state():
        kinds = ("objects", "meshes", "materials", "images", "collections", "cameras", "lights", "worlds", "scenes")
        names = {kind: sorted(getattr(bpy.data, kind).keys()) for kind in kinds}
        meshes = [obj for obj in bpy.data.objects if obj.type == "MESH"]
        return names, [
            (o.data.name, o.mode, o.visible_get(), o.select_get(), o.vertex_groups.keys(), len(o.data.vertices))
            for o in meshes
        ]

    return state


@pytest.fixture
def refused(scene_state):
    """refused(operator, **properties) gives the operator's error report, and checks that nothing changed."""

    def run(operator, **properties):
        before = scene_state()
        with pytest.raises(RuntimeError) as caught:
            operator(**properties)
        assert scene_state() == before
        (line,) = str(caught.value).strip().splitlines()
        return line.removeprefix("Error: ")

    return run


class RecordingLayout:
    """Stands in for a UILayout, which the bpy module lacks. It checks each name that a panel uses, and notes it."""

    def __init__(self, bpy):
        self.__dict__.update(bpy=bpy, drawn=[])

    def prop(self, owner, name, **style):
        assert name in owner.bl_rna.properties
        self._note(name, style)

    def operator(self, name, **style):
        group, _, operator = name.partition(".")
        getattr(getattr(self.bpy.ops, group), operator).get_rna_type()
        return self._note(name, style)

    def panel(self, *_, **__):
        return self, self

    def _note(self, name, style):
        icons = self.bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items
        assert style.get("icon", "NONE") in icons
        self.drawn.extend(text for text in (name, style.get("text")) if text)
        return self

    def __getattr__(self, method):
        assert method in self.bpy.types.UILayout.bl_rna.functions
        return lambda *_, **style: self._note("", style)


@pytest.fixture(scope="session")
def stand_in():
    """stand_in(cls, **members) gives an instance of a panel or operator class, which only Blender itself can make."""

    def make(cls, **members):
        ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("blender_addon")]
        own = {name: value for base in ours for name, value in vars(base).items() if not name.startswith("__")}
        return type(cls.__name__, (), own | members | {"__class__": cls})()  # super() believes __class__

    return make


@pytest.fixture
def draw(bpy, stand_in):
    """draw("FACEMAP_PT_x") runs a panel's draw, and gives the properties, operators and texts that it showed."""

    def run(name):
        panel = stand_in(getattr(bpy.types, name), layout=RecordingLayout(bpy))
        panel.draw(bpy.context)
        return panel.layout.drawn

    return run


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    renderer = Renderer(Surface.of(sample_head(0, tone=0.9, texture_size=512, rigged=False)))
    path = tmp_path_factory.mktemp("photos") / "dark.png"
    Image.fromarray(renderer.picture(Camera.orbiting(np.array([0, 0.13, 0.08]), 0.14, 400), samples=1)).save(path)
    return str(path)
