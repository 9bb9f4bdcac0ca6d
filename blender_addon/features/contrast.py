"""Face Contrast: measure a render, an image or the selected head, and show how the values moved."""

from __future__ import annotations

from textwrap import wrap
from typing import Any, ClassVar

import bpy

from facemap_core.base.errors import InputError, NoFaceError

from ..bridge.displayed import displayed, render_view
from ..jobs import Job
from ..operators import Step, TaskOperator, Work
from ..panels import TaskPanel, draw_button, draw_settings
from ..properties import absolute
from ..selection import selected_character

_TITLES = {"overall": "Overall", "eye": "Eye", "micro": "Micro"}
_STORE, _STORE_VERSION = "facemap_contrast", 1  # a custom property of the scene
_RETRY_SECONDS = 0.2
_NOTE_LETTERS = 30  # what a line of the sidebar holds


class FACEMAP_OT_contrast(TaskOperator):
    """Measure a face's tonal separation, eye definition and skin detail, as displayed"""

    bl_idname = "facemap.contrast"
    bl_label = "Measure Contrast"
    bl_options: ClassVar = set()  # undoing a light's move should not take the measurement with it first
    extra: ClassVar = {
        "source": bpy.props.EnumProperty(
            name="Measure",
            description="Where the picture comes from",
            items=[
                ("RENDER", "Last Render", "The last render, through the view transform"),
                ("IMAGE", "Image", "Any image. A linear one goes through the view transform"),
                ("HEAD", "Selected Head", "Render the selected head from the front, with masks from its geometry"),
            ],
        ),
        "image": bpy.props.StringProperty(
            name="Image",
            description="The name of the image to measure",
            search=lambda _self, _context, _text: bpy.data.images.keys(),
        ),
        "filepath": bpy.props.StringProperty(
            name="Report", description="An HTML, CSV or JSON file to write. If empty, none", subtype="FILE_PATH"
        ),
    }

    def work(self, context: bpy.types.Context) -> Work:
        path, options = absolute(self.filepath) if self.filepath else None, {}
        if path and path.is_dir():
            path /= "contrast.html"
        if self.source == "HEAD":
            character = selected_character(context, as_seen=True)
            if hidden := [obj.name for obj in character.objects if obj.hide_render]:
                raise InputError(f"'{hidden[0]}' is disabled in renders; enable it, or deselect it")
            name = context.scene.name
            view, options = yield Job("contrast:frame", character.model, self.chosen(character).get("anchors"))
            yield Step("Rendering", 0.5)
            picture = render_view(bpy.context, view)
        else:
            image = self._image()
            name, picture = image.name, displayed(image, context.scene)
        try:
            faces = yield Job("contrast:measure", name, picture, path, **options)
        except NoFaceError:
            raise InputError(f"no face was found in '{name}'; show one from the front, or use Selected Head") from None
        if len(faces) > 1:
            faces[0]["notes"].append(f"the largest of {len(faces)} faces")
        _remember(bpy.context.scene, "HEAD" if self.source == "HEAD" else "PICTURE", faces[0])
        return ", ".join(f"{title} {_figure(faces[0][key])}" for key, title in _TITLES.items())

    def _image(self) -> bpy.types.Image:
        if self.source == "IMAGE" or (self.image and not self.properties.is_property_set("source")):
            if self.image not in bpy.data.images:
                raise InputError(f"there is no image called '{self.image}'; choose one from the list")
            return bpy.data.images[self.image]
        for image in bpy.data.images:
            if image.type == "RENDER_RESULT":
                return image
        raise InputError("nothing has been rendered yet; render first")


class FACEMAP_PT_contrast(TaskPanel):
    bl_label = "Face Contrast"
    bl_order = 70
    operator = FACEMAP_OT_contrast

    def draw(self, context: bpy.types.Context) -> None:
        settings = self.operator.settings(context)
        draw_settings(self.layout, settings, ("source", "image") if settings.source == "IMAGE" else ("source",))
        if settings.source == "RENDER":
            draw_settings(self.layout, context.window_manager, ("facemap_measure_renders",))
        draw_button(self.layout, self.operator, "IMAGE_ALPHA")
        if (stored := context.scene.get(_STORE)) and stored.get("version") == _STORE_VERSION:
            box = self.layout.box().column(align=True)
            for key, title in _TITLES.items():
                now, before = stored["now"].get(key), stored["before"].get(key)
                row = box.row()
                row.label(text=title)
                row.label(text=_figure(now))
                row.label(text="" if now is None or before is None else f"{now - before:+.3f}")
            for note in stored["notes"].splitlines():
                for number, line in enumerate(wrap(note.capitalize(), _NOTE_LETTERS)):
                    box.label(text=line, icon="BLANK1" if number else "INFO")
        self.draw_options(settings, ["filepath"])


def _figure(value: float | None) -> str:
    return "absent" if value is None else f"{value:.3f}"


def _remember(scene: bpy.types.Scene, kind: str, face: dict[str, Any]) -> None:
    """Values from geometry's masks and from a picture's own are not compared with each other."""
    last = scene.get(_STORE)
    comparable = last and (last.get("version"), last.get("kind")) == (_STORE_VERSION, kind)
    scene[_STORE] = {
        "version": _STORE_VERSION,
        "kind": kind,
        "now": {key: face[key] for key in _TITLES if face[key] is not None},
        "before": last["now"].to_dict() if comparable else {},
        "notes": "\n".join(note.rpartition(": ")[2] for note in face["notes"]),
    }


@bpy.app.handlers.persistent
def _after_render(scene: bpy.types.Scene, *_: Any) -> None:
    """Runs on the render's thread, so a timer does the work."""
    wanted = bpy.data.window_managers[0].facemap_measure_renders and scene.facemap.contrast.source == "RENDER"
    if wanted and not bpy.app.timers.is_registered(_measure_render):
        bpy.app.timers.register(_measure_render, first_interval=_RETRY_SECONDS)


def _measure_render() -> float | None:
    if TaskOperator.running or bpy.app.is_job_running("RENDER"):
        return _RETRY_SECONDS
    with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
        bpy.ops.facemap.contrast("INVOKE_DEFAULT", source="RENDER")
    return None


def register() -> None:
    bpy.types.WindowManager.facemap_measure_renders = bpy.props.BoolProperty(
        name="After Each Render", description="Measure every render as soon as it is finished"
    )
    bpy.app.handlers.render_complete.append(_after_render)


def unregister() -> None:
    bpy.app.handlers.render_complete.remove(_after_render)
    if bpy.app.timers.is_registered(_measure_render):
        bpy.app.timers.unregister(_measure_render)
    del bpy.types.WindowManager.facemap_measure_renders
