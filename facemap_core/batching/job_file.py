"""Reading and checking a job file, so that no mistake in it waits for the thousandth asset."""

from __future__ import annotations

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_text
from facemap_core.batching.steps import SOURCE, TASKS, Step
from facemap_core.options.fields import Option, describe

FORMAT_VERSION = 1
_KEYS = ("version", "inputs", "exclude", "output", "anchors", "steps")
_STEP_KEYS = ("task", "name", "from", "save_as")
_OTHER_SPELLINGS = {"input": "inputs", "step": "steps", "tasks": "steps", "task": "steps"}


@dataclass(frozen=True)
class Job:
    folder: Path  # where its relative paths start
    inputs: list[str]
    exclude: list[str]
    output: Path
    anchors: str | None
    steps: list[Step]


def read_job(path: Path) -> Job:
    with naming(path):
        text = read_text(path)
        try:
            tree = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"this is not TOML ({error}); {_advice(text, str(error))}") from None
        return job_from(tree, path.absolute().parent)


def job_from(tree: Mapping[str, Any], folder: Path) -> Job:
    given = _keyed(tree, _OTHER_SPELLINGS)
    if (version := given.get("version", FORMAT_VERSION)) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise InputError(f"it is of format version {version!r}; upgrade facemap3d")
    _check_keys(given, _KEYS)
    for key, example in {"inputs": '["heads/*.glb"]', "output": '"out"'}.items():
        if not given.get(key):
            raise InputError(f"it has no {key}; write {key} = {example} above the first [[steps]]")
    tables = _listed(given.get("steps"))
    if not tables or not all(isinstance(table, Mapping) for table in tables):
        raise InputError('it has no steps; write [[steps]], and below it task = "decimate" and its options')
    steps: list[Step] = []
    for number, table in enumerate(tables, 1):
        with naming(f"step {number}"):
            steps.append(_step(_keyed(table, {}), steps, folder))
    inputs, exclude = ([_path(key, item) for item in _listed(given.get(key))] for key in ("inputs", "exclude"))
    anchors = str(folder / _path("anchors", given["anchors"])) if "anchors" in given else None
    return Job(folder, inputs, exclude, (folder / _path("output", given["output"])).resolve(), anchors, steps)


def _step(given: dict[str, Any], earlier: list[Step], folder: Path) -> Step:
    name = " ".join(re.findall(r"[^\W_]+", str(given.get("task", "")).lower()))
    if not (task := TASKS.get(name)):
        what = f"the task is {given['task']!r:.40}" if "task" in given else "it names no task"
        raise InputError(f"{what}; set task to one of {', '.join(TASKS)}")
    # An option goes by its name in Python or by its flag.
    specs = {key: spec for spec in describe(task.options) for key in (_key(spec.flag), spec.name)}
    own = [key for key in _STEP_KEYS if key != "save_as" or task.saves_as] + ["photo"] * (name == "skin match")
    _check_keys(given, [*own, *specs])
    options: dict[str, Any] = {}
    for key in (key for key in given if key in specs):
        spec = specs[key]
        if spec.name in options:
            raise InputError(f"{spec.name} is given twice; delete one")
        options[spec.name] = _value(key, spec, given[key], folder)
    checked = task.options(**options)
    options = json.loads(json.dumps({key: getattr(checked, key) for key in options}, default=str))
    if "photo" in own and "photo" not in given:
        raise InputError('it has no photo; write photo = "photos/{name}.jpg", where {name} is each asset\'s name')
    photo = str(folder / _path("photo", given["photo"])) if "photo" in given else None
    save_as = str(given["save_as"]).strip(". ").lower() if "save_as" in given else None
    if save_as not in (None, *task.saves_as):
        raise InputError(f"save_as is {given['save_as']!r:.40}; choose one of {', '.join(task.saves_as)}")
    return Step(_name(given, name, earlier), name, _source(given, name, earlier), options, save_as, photo)


def _name(given: dict[str, Any], task: str, earlier: list[Step]) -> str:
    name = str(given.get("name", task.replace(" ", "_")))
    if not re.fullmatch(r"\w[\w\- ]{0,59}(?<! )", name) or name.casefold() == SOURCE:
        raise InputError(f"its name {name!r:.40} cannot be a step's folder; use letters, digits, - and _")
    if name.casefold() in (step.name.casefold() for step in earlier):
        raise InputError(f'an earlier step is called {name} too; give one of them name = "..."')
    return name


def _source(given: dict[str, Any], task: str, earlier: list[Step]) -> str:
    """By default, the latest step that makes something which this task reads."""
    usable = [SOURCE, *(step.name for step in earlier if set(TASKS[step.task].makes) & set(TASKS[task].reads))]
    wanted = str(given.get("from", usable[-1])).strip().casefold()
    if found := next((name for name in usable if name.casefold() == wanted), None):
        return found
    raise InputError(f"{task} cannot read from {given['from']!r:.40}; set from to {' or '.join(usable)}")


def _value(key: str, spec: Option, value: Any, folder: Path) -> Any:
    if spec.kind is Path:
        return folder / _path(key, value)
    if spec.kind is bool:
        if not isinstance(value, bool):
            raise InputError(f"{key} is {value!r:.40}; write true or false, without quotes")
        return value != (key != spec.name)  # the flag of a switch that is on by default turns it off
    items = _listed(value) if spec.many else [value]
    if any(isinstance(item, bool) or isinstance(item, str) != (spec.kind is str) for item in items):
        what = "text in quotes" if spec.kind is str else "a number, without quotes"
        raise InputError(f"{key} is {value!r:.40}; write {what}")
    items = [item.strip().lower() for item in items] if spec.choices else items
    return items if spec.many else items[0]


def _path(key: str, value: Any) -> str:
    """With either kind of slash, so that one job file serves Windows and a Linux cluster."""
    if not isinstance(value, str | Path) or not str(value).strip():
        raise InputError(f"{key} is {value!r:.40}; write a path in quotes")
    if re.search(r"[\x00-\x1f]", str(value)):
        raise InputError(f"{key} is {value!r:.60}, where TOML took a backslash for an escape; write / instead")
    try:
        return Path(str(value).strip().replace("\\", "/")).expanduser().as_posix()
    except RuntimeError:
        raise InputError(f"{key} is {value!r:.60}, in a home folder that is unknown; write the whole path") from None


def _keyed(table: Mapping[str, Any], spellings: Mapping[str, str]) -> dict[str, Any]:
    keys = [spellings.get(key, key) for key in map(_key, table)]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{twice[0]} is given twice; delete one")
    return dict(zip(keys, table.values(), strict=True))


def _key(text: str) -> str:
    return re.sub(r"[\s\-]+", "_", text.strip(" -").lower())


def _check_keys(given: Collection[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            near = difflib.get_close_matches(key, known, 1, 0.75)
            advice = f"write {near[0]}" if near else f"the settings here are {', '.join(known)}"
            advice = "move it above the first [[steps]]" if key in _KEYS else advice
            raise InputError(f"there is no setting {key!r:.40}; {advice}")


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _advice(text: str, error: str) -> str:
    """For the slips that editors and Windows paths cause."""
    number, lines = re.search(r"line (\d+)", error), text.split("\n")
    line = lines[int(number[1]) - 1] if number else lines[-1]
    if re.search("[“”‘’„]", line):
        return "replace the curly quotes with straight ones"
    if "\\" in line:
        return "write / in paths, not a backslash"
    if "\xa0" in line:
        return "replace the no-break space with a plain one"
    return f"mend {line.strip()!r:.60}: text goes in quotes, and true and false in lower case"
