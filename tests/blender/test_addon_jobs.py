"""The path that a button takes. The bpy module has no event loop, so these tests play its part."""

import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from blender_addon import jobs
from blender_addon.bridge.character import Character, triangle_count
from blender_addon.features.decimate import FACEMAP_OT_decimate, FACEMAP_OT_make_lods
from blender_addon.operators import TaskOperator
from blender_addon.properties import numbers_in
from facemap_core import InputError

TICK, ESC, CLICK = (SimpleNamespace(type=kind, value="PRESS") for kind in ("TIMER", "ESC", "LEFTMOUSE"))


class Properties(SimpleNamespace):
    def is_property_set(self, name):
        return name in vars(self)


@pytest.fixture
def press(bpy, stand_in):
    """press(operator class) invokes it as a button does, and gives it with `status`, `reports`, `send` and `finish`."""
    context = MagicMock(scene=bpy.context.scene)

    def run(cls):
        operator = stand_in(cls, __getattr__=lambda self, name: getattr(self.properties, name))
        operator.properties, operator.reports = Properties(), []
        operator.report = lambda kinds, text: operator.reports.append((*kinds, text))
        operator.send = lambda event: operator.modal(context, event)

        def finish():
            while (status := operator.send(TICK)) == {"PASS_THROUGH"}:
                time.sleep(0.01)
            return status

        operator.finish, operator.status = finish, operator.invoke(context, CLICK)
        return operator

    yield run
    assert TaskOperator.running is None


@pytest.fixture
def ball(bpy):
    bpy.ops.mesh.primitive_uv_sphere_add()
    bpy.context.scene.facemap.decimate.no_face = True
    return bpy.context.object


def test_a_button_works_beside_the_interface_with_the_panels_settings(bpy, ball, press, draw):
    settings = bpy.context.scene.facemap
    settings.decimate.target, settings.decimate.triangles, settings.make_lods.levels = "triangles", 400, 2
    operator = press(FACEMAP_OT_make_lods)
    assert operator.status == {"RUNNING_MODAL"} and operator.send(CLICK) == {"PASS_THROUGH"}
    assert "Starting" in draw("FACEMAP_PT_main")
    assert press(FACEMAP_OT_decimate).status == {"CANCELLED"}
    assert operator.finish() == {"FINISHED"}
    counts = [triangle_count([obj]) for obj in bpy.data.objects]
    assert counts == pytest.approx([960, 400, 200], rel=0.03)
    assert [obj.name for obj in bpy.context.visible_objects] == ["Sphere_LOD1"]


def test_a_script_ignores_the_panel(bpy, ball):
    bpy.context.scene.facemap.decimate.ratio = 0.9
    bpy.ops.facemap.decimate(no_face=True)
    assert triangle_count([bpy.data.objects["Sphere_LOD1"]]) == 240 and ball.visible_get() and ball.select_get()


def test_an_object_that_is_edited_or_deleted_meanwhile_is_noticed(bpy, ball, press):
    operator = press(FACEMAP_OT_decimate)
    ball.data.vertices.add(1)
    assert operator.finish() == {"CANCELLED"} and "edited meanwhile" in operator.reports[0][1]
    operator = press(FACEMAP_OT_decimate)
    bpy.data.objects.remove(ball)
    assert operator.finish() == {"CANCELLED"} and "deleted meanwhile" in operator.reports[0][1]
    assert not bpy.data.objects


def test_a_failure_halfway_through_the_results_leaves_nothing(bpy, ball, refused, monkeypatch):
    add_copies = Character.add_copies

    def fail_at_second(self, meshes, suffix, names):
        if suffix == "_LOD2":
            raise MemoryError("no room")
        return add_copies(self, meshes, suffix, names)

    monkeypatch.setattr(Character, "add_copies", fail_at_second)
    assert refused(bpy.ops.facemap.make_lods, no_face=True) == "Make LODs failed, and nothing has changed: no room"


def test_it_is_one_undo_step(bpy, ball):
    bpy.ops.ed.undo_push(message="Before")
    bpy.ops.facemap.make_lods("EXEC_DEFAULT", True, no_face=True)
    assert len(bpy.data.objects) == 4
    bpy.ops.ed.undo()
    assert bpy.data.objects.keys() == bpy.data.meshes.keys() == ["Sphere"]


def test_esc_ends_the_child_and_a_dead_child_is_reported(ball, press, scene_state):
    before = scene_state()
    jobs.stop_worker()  # a new child takes long enough to start for it to be caught at work
    operator = press(FACEMAP_OT_decimate)
    child = operator._job._worker.process
    assert operator.send(ESC) == {"CANCELLED"} and child.poll() is not None
    operator = press(FACEMAP_OT_decimate)
    operator._job._worker.process.kill()
    assert operator.finish() == {"CANCELLED"} and operator.reports[0][0] == "ERROR"
    assert scene_state() == before


def test_a_job_passes_on_progress_and_survives_an_exception(ball):
    broken, sound = jobs.Job("face:guess", None), jobs.Job("decimate", Character([ball]).model, ratio=0.5, no_face=True)
    for job in (broken, sound):
        job.start()
        job.finished(wait=None)
    with pytest.raises(jobs.JobError, match="AttributeError"):
        broken.result()
    assert sound.result()[0].triangles == 480 and sound.progress == ("Done", 1.0)


def test_lists_of_numbers_as_people_type_them():
    for text in ("8000 400", "8000,400", " 8000; 400,", "[8000, 400]"):
        assert numbers_in(text, int, "It") == (8000, 400)
    assert numbers_in("0.5,.25", float, "It") == (0.5, 0.25)
    for text, kind in (("8,000", int), ("0,5", float), ("1.5", int)):
        with pytest.raises(InputError, match="plain numbers"):
            numbers_in(text, kind, "It")
