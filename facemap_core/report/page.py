"""A report as one HTML file that needs nothing else."""

from __future__ import annotations

import json
from importlib.resources import files
from string import Template
from typing import Any


def web_page(name: str, data: dict[str, Any]) -> str:
    """<name>_page.html, .css and .js inside the common page. Users' text reaches it only in `data`, as JSON."""

    def text(*names: str) -> str:
        return "".join(files(__package__).joinpath(file).read_text("utf-8") for file in names)

    return Template(text("page.html")).substitute(
        name=name,
        body=text(f"{name}_page.html"),
        style=text("page.css", f"{name}_page.css"),
        script=text("page.js", f"{name}_page.js"),
        data=json.dumps(data).replace("<", "\\u003c"),
    )
