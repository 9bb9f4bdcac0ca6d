"""The base of every operator that runs a task: properties, progress, Esc, reports and rolling back."""

from __future__ import annotations

import re
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import bpy

from facemap_core.base.errors import InputError, NoFaceError
from facemap_core.options.fields import Option, Options, describe

from .anchors import anchor_positions
from .bridge.character import Character
from .jobs import Job, JobError
from .properties import label, property_for, value_of

_TICK_SECONDS = 0.05
# Labels and tooltips for the fields that many tasks share.
_SHARED_WORDING = {
    "scores": ("Own Study", "A CSV file of scores from your own study, to build the map from. Usually left empty"),
    "strength": ("Face Priority", "How much the face is favoured: 0 treats all surface alike, 3 puts the face first"),
}


class Step(NamedTuple):
    """Yielded between pieces of work done inside Blender, to show progress and to let Esc through."""

    stage: str
    done: float


Work = Generator[Job | Step, Any, str]


class TaskOperator(bpy.types.Operator):
    """Subclasses write `work`. A button runs it beside the interface; a script's call blocks until it ends."""

    bl_options: ClassVar = {"UNDO"}
    task_options: ClassVar[type] = Options  # each field but `anchors` becomes a property
    omitted: ClassVar[tuple[str, ...]] = ()  # fields that get no property
    extra: ClassVar[dict[str, Any]] = {}  # more properties, or replacements for generated ones
    wording: ClassVar[dict[str, tuple[str, str]]] = {}  # field -> label and tooltip, where the help does not suit
    panel_defaults: ClassVar[dict[str, Any]] = {}  # where the panel starts from other values than a script

    running: ClassVar[Step | None] = None  # the progress of the task that a button started

    def work(self, context: bpy.types.Context) -> Work:
        """Yield each Job, to get its result back, and return the line to report. Raise InputError to refuse."""
        raise NotImplementedError

    def chosen(self, character: Character | None = None) -> dict[str, Any]:
        """The task's keyword arguments, with the character's anchors if it has any."""
        values = {spec.name: value_of(spec, getattr(self.properties, spec.name)) for spec in self._specs()}
        if character and not values.get("no_face"):
            values["anchors"] = anchor_positions(character)
        return {name: value for name, value in values.items() if value is not None}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__annotations__ = {
            name: made.function(**made.keywords | {"options": {"SKIP_SAVE", *made.keywords.get("options", ())}})
            for name, made in cls.task_properties().items()
        }

    @classmethod
    def task_name(cls) -> str:
        return cls.bl_idname.removeprefix("facemap.")

    @classmethod
    def task_properties(cls) -> dict[str, Any]:
        texts = {
            name: {"name": text[0], "description": text[1]} for name, text in (_SHARED_WORDING | cls.wording).items()
        }
        return {spec.name: property_for(spec, **texts.get(spec.name, {})) for spec in cls._specs()} | cls.extra

    @classmethod
    def settings_class(cls) -> type:
        """The same properties for `scene.facemap.<task>`, which the panel shows and the file saves."""
        made = cls.task_properties()
        for name, default in cls.panel_defaults.items():
            made[name] = made[name].function(**made[name].keywords | {"default": default})
        return type(f"FACEMAP_PG_{cls.task_name()}", (bpy.types.PropertyGroup,), {"__annotations__": made})

    @classmethod
    def settings(cls, context: bpy.types.Context) -> Any:
        return getattr(context.scene.facemap, cls.task_name())

    @classmethod
    def settings_for(cls, context: bpy.types.Context, name: str) -> Any:
        """Where the panel keeps one property. Override it to share a setting with another operator."""
        return cls.settings(context)

    @classmethod
    def _specs(cls) -> list[Option]:
        return [spec for spec in describe(cls.task_options) if spec.name not in ("anchors", *cls.omitted)]

    def take_settings(self, context: bpy.types.Context) -> None:
        """Fill the properties that the caller left out from the panel."""
        for name in self.task_properties():
            if not self.properties.is_property_set(name):
                setattr(self.properties, name, getattr(self.settings_for(context, name), name))

    def execute(self, context: bpy.types.Context) -> set[str]:
        self._begin()
        try:
            while not (status := self._advance()):
                if self._job:
                    self._job.finished(wait=None)
        except KeyboardInterrupt:
            self._abandon()
            raise
        return status

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if TaskOperator.running:
            self.report({"WARNING"}, "FaceMap is still working; wait, or press Esc")
            return {"CANCELLED"}
        self.take_settings(context)
        self._begin()
        if status := self._advance():
            return status
        self._timer = context.window_manager.event_timer_add(_TICK_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        self._show_progress(context, self._step)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"INFO"}, f"{self.bl_label} was stopped; nothing has changed")
            return {"CANCELLED"}
        if event.type != "TIMER":
            return {"PASS_THROUGH"}
        # The scene must not change under a drag or a brush stroke, so a result waits for that to end.
        busy = any(
            other.bl_idname.startswith(("TRANSFORM", "PAINT", "SCULPT")) for other in context.window.modal_operators
        )
        if self._job and not self._job.finished():
            self._step = Step(*self._job.progress)
        elif not busy and (status := self._advance()):
            self._leave(context)
            return status
        self._show_progress(context, self._step)
        return {"PASS_THROUGH"}

    def cancel(self, context: bpy.types.Context) -> None:
        self._abandon()
        self._leave(context)

    def _begin(self) -> None:
        self._work = self.work(bpy.context)
        self._job: Job | None = None
        self._step = Step("Starting", 0.0)
        self._made: set[int] = set()

    def _advance(self) -> set[str] | None:
        """Run `work` up to its next yield. Gives the operator's status once it has ended."""
        try:
            with self._noting_new_data():
                yielded = self._resume()
            if isinstance(yielded, Job):
                yielded.start()
                self._job = yielded
            else:
                self._step = yielded
        except StopIteration as end:
            self.report({"INFO"}, end.value or "Done")
            return {"FINISHED"}
        except Exception as error:
            self._abandon()
            self.report({"ERROR"}, self._plain_words(error))
            return {"CANCELLED"}
        return None

    def _resume(self) -> Job | Step:
        job, self._job = self._job, None
        try:
            result = job and job.result()
        except Exception as error:
            return self._work.throw(error)
        return self._work.send(result)

    @contextmanager
    def _noting_new_data(self) -> Iterator[None]:
        before = {block.session_uid for block in _data_blocks()}
        try:
            yield
        finally:
            self._made |= {block.session_uid for block in _data_blocks()} - before

    def _abandon(self) -> None:
        if self._job:
            self._job.cancel()
        self._work.close()
        bpy.data.batch_remove([block for block in _data_blocks() if block.session_uid in self._made])

    def _plain_words(self, error: Exception) -> str:
        if isinstance(error, NoFaceError) and "--anchors" in str(error):
            skip = ", or tick No Face" if "no_face" in self.task_properties() else ""
            return f"No face was found; use Place by Hand and move the anchors onto it{skip}"
        if not isinstance(error, InputError):
            if not isinstance(error, JobError):
                traceback.print_exception(error)
            return f"{self.bl_label} failed, and nothing has changed: {error}"
        wording = _SHARED_WORDING | self.wording
        labels = {spec.flag: wording.get(spec.name, (label(spec.name),))[0] for spec in describe(self.task_options)}
        text = re.sub(r"--[a-z-]+", lambda flag: labels.get(flag[0], flag[0]), str(error))
        return text[:1].upper() + text[1:]

    def _leave(self, context: bpy.types.Context) -> None:
        context.window_manager.event_timer_remove(self._timer)
        self._show_progress(context, None)

    def _show_progress(self, context: bpy.types.Context, step: Step | None) -> None:
        if step == TaskOperator.running:
            return
        TaskOperator.running = step
        if context.workspace:
            context.workspace.status_text_set(step and f"{self.bl_label}: {step.stage}, {step.done:.0%}. Esc stops it")
        for window in context.window_manager.windows:
            for region in (region for area in window.screen.areas for region in area.regions if region.type == "UI"):
                region.tag_redraw()


def _data_blocks() -> Iterator[bpy.types.ID]:
    kinds = "objects meshes materials images collections armatures actions node_groups cameras lights worlds scenes"
    for kind in (*kinds.split(), "texts", "pointclouds", "curves"):
        yield from getattr(bpy.data, kind, ())
