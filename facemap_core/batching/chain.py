"""Taking one asset through a job's steps."""

from __future__ import annotations

import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import facemap_core
from facemap_core.base.errors import InputError, NoFaceError, one_line
from facemap_core.base.notices import collected_warnings
from facemap_core.batching.calls import Call, Input
from facemap_core.batching.ledger import Ledger, Record
from facemap_core.batching.results import STATE, Order, StepResult
from facemap_core.batching.steps import PICTURE, SOURCE, SPLATS, TASKS, Step, for_asset
from facemap_core.face.anchors import Face, read_anchors
from facemap_core.formats.assets import trusting

_FACE = ".face"  # the record of the search; no step can have this name


def run_chain(order: Order) -> Iterator[StepResult]:
    """A result for each step, in order. A step that fails stops only those that read from it."""
    if order.release != facemap_core.__version__:
        raise InputError(f"a worker has facemap3d {facemap_core.__version__}; install {order.release} on all of them")
    if not Path(order.output, STATE).is_dir():
        raise InputError(f"a worker cannot see {order.output}; use a disk that all mount at the same path")
    chain = _Chain(order)
    with chain.ledger.lock():
        yield from map(chain.result, order.steps)


class _Chain:
    def __init__(self, order: Order) -> None:
        self.order, self.source = order, Input(Path(order.file))
        self.ledger = Ledger(Path(order.output), order.name)
        self.records: dict[str, Record] = {}
        self.inputs = {SOURCE: [self.source]}
        self._face: Face | NoFaceError | None = None
        placed = for_asset(order.anchors, self.source.stem) if order.anchors else None
        self.anchors_file = placed if placed and placed.is_file() else None

    def result(self, step: Step) -> StepResult:
        if step.source not in self.inputs:
            return StepResult(step.name, "not run", error=f"it needs {step.source}")
        start, folder = time.monotonic(), self.ledger.folder(step.name)
        # A .blend that an earlier step wrote still points at the source's textures.
        read = [self.ledger.output / name for record in self.records.values() for name in record.inputs]
        linked = read if any(one.path.suffix == ".blend" for one in self.inputs[step.source]) else []
        with collected_warnings() as warnings, trusting(linked):
            try:
                record, is_new = self._finish(step, warnings)
            except Exception as error:
                if not isinstance(error, InputError | OSError | MemoryError):
                    traceback.print_exc()  # a fault of ours: the workers' log keeps it
                why, *notes = (self._plain(step, line) for line in (one_line(error), *warnings))
                return StepResult(step.name, "failed", error=why, notes=notes)
        self.records[step.name] = record
        self.inputs[step.name] = [Input(folder / name) for name in record.products]
        files = [self.ledger.relative(folder / name) for name in record.files]
        seconds = round(time.monotonic() - start, 3)
        return StepResult(step.name, "done" if is_new else "skipped", files, None, record.notes, seconds)

    def _finish(self, step: Step, warnings: list[str]) -> tuple[Record, bool]:
        inputs, options = self.inputs[step.source], step.options_for(self.source.stem)
        photo = for_asset(step.photo, self.source.stem) if step.photo else None
        checked = TASKS[step.task].options(**options)
        uses_face = getattr(checked, "uses_face", True) and "anchors" not in options and inputs[0].kind != PICTURE
        given = [path for path in (*options.values(), photo) if isinstance(path, Path)]
        given += [self.anchors_file] if uses_face and self.anchors_file else []

        def files_read() -> list[Path]:
            return [path for one in inputs for path in one.files] + [path for one in given for path in _opened(one)]

        settings = {key: self.ledger.relative(v) if isinstance(v, Path) else v for key, v in vars(checked).items()}
        names = [one.path.name for one in inputs]
        record = self.ledger.begin([self.order.release, step.task, step.save_as, settings, names], files_read())
        if not self.order.redo and (earlier := self.ledger.finished(step.name, record)):
            return earlier, False
        _check_kinds(step, inputs)
        if uses_face:
            options["anchors"] = self._face_on(step.source)
        with self.ledger.drafts() as drafts:
            call = Call(step, inputs, options, photo, drafts, self._label)
            call.run()
            products = call.files if call.products is None else call.products
            record.files, record.products = (
                [p.relative_to(drafts).as_posix() for p in some] for some in (call.files, products)
            )
            record.anchors = call.face.document()["anchors"] if call.face else None
            record.inputs = self.ledger.digests(files_read())
            record.notes = [self._plain(step, line) for line in dict.fromkeys([*warnings, *call.notes])]
            self.ledger.publish(step.name, record, drafts, [*self.source.files, *files_read()])
        return record, True

    def _face_on(self, made_by: str) -> Face | None:
        """Every step keeps the asset's coordinates, except `splats`, which says where the face went."""
        if made_by != SOURCE and self.inputs[made_by][0].kind == SPLATS:
            anchors = self.records[made_by].anchors
            return Face.from_anchors(anchors) if anchors else None
        if self._face is None:
            try:
                self._face = read_anchors(self.anchors_file) if self.anchors_file else self._found_face()
            except NoFaceError:
                self._face = NoFaceError("no face was found; give the job its anchors, or the step no_face = true")
        if isinstance(self._face, NoFaceError):
            raise self._face
        return self._face

    def _found_face(self) -> Face:
        record = self.ledger.begin(self.order.release, self.source.files)
        if self.order.redo or not (earlier := self.ledger.finished(_FACE, record)):
            record.anchors = facemap_core.landmarks(self.source.loaded).document()["anchors"]
            record.inputs = self.ledger.digests(self.source.files)
            self.ledger.keep(_FACE, earlier := record)
        return Face.from_anchors(earlier.anchors or {})

    def _label(self, path: Path) -> str:
        return (
            Path(self.order.name).with_name(path.name).as_posix()
            if path == self.source.path
            else self.ledger.relative(path)
        )

    def _plain(self, step: Step, line: str) -> str:
        """A task's words, without the asset's own name, and with outputs where the user will find them."""
        line = line.replace(str(self.ledger.drafts_folder), str(self.ledger.folder(step.name)))
        return line.removeprefix(f"{self.source.path}: ")


def _opened(path: Path) -> list[Path]:
    """An option may name a folder, of painted maps or of DECA's output."""
    return sorted(inside for inside in path.rglob("*") if inside.is_file()) if path.is_dir() else [path]


def _check_kinds(step: Step, inputs: list[Input]) -> None:
    reads = TASKS[step.task].reads
    for one in inputs:
        if not one.path.is_file():
            raise InputError("the file is missing; check the path")
        if one.kind not in reads:
            wanted = " or ".join(kind if kind == SPLATS else f"a {kind}" for kind in reads)
            raise InputError(f"{step.task} reads {wanted}, which {one.path.name} is not; narrow the inputs")
