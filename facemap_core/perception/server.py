"""The study's web application: Flask, served by waitress."""

from __future__ import annotations

import ipaddress
import logging
import socket
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import read_bytes
from facemap_core.base.optional import library
from facemap_core.image.codec import decode_picture, encode_picture
from facemap_core.options.study import ServeOptions
from facemap_core.perception.answers import Answers, Trial
from facemap_core.perception.design import Design
from facemap_core.perception.manifest import PATCH, Manifest

_LONGEST_NAME = 80
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(manifest: Manifest, design: Design, answers: Answers) -> Any:
    flask, options = library("flask"), design.options
    app = flask.Flask(__name__, static_folder=Path(__file__).with_name("page"), static_url_path="/page")
    app.config["MAX_CONTENT_LENGTH"] = 4096

    def field(name: str, kind: Any) -> Any:
        # Only JSON is taken, which a page from another origin cannot send without our leave.
        body = flask.request.get_json()
        if not (isinstance(body, dict) and isinstance(body.get(name), kind)):
            flask.abort(400, f"The request has no valid {name}.")
        return body[name]

    def known(token: str) -> Trial:
        return answers.trial(token) or flask.abort(404, "This trial is not in the study. Reload the page.")

    def question(observer: str) -> dict[str, Any]:
        """Nothing in it tells which picture is which."""
        if (trial := answers.current(observer, design.next)) is None:
            return {"kind": "done", "observer": observer}
        return {
            "kind": "pair" if len(trial.items) == 2 else "rating",
            "observer": trial.observer,
            "token": trial.token,
            "number": trial.number,
            "total": max(options.trials + options.ratings, trial.number),
            "one_reference": len({(item.reference, item.x, item.y) for item in trial.items}) == 1
            and options.show == "views",
            "zoom": options.zoom,
            "blank": options.blank,
        }

    @app.before_request
    def refuse_other_names() -> None:
        # A foreign page could otherwise reach a loopback server by pointing its own name at it.
        if is_loopback(options.host) and not is_loopback(urlsplit(f"//{flask.request.host}").hostname or ""):
            flask.abort(400, "Open the study at the address that the server printed.")

    @app.after_request
    def add_headers(response: Any) -> Any:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(library("werkzeug.exceptions").HTTPException)
    def explain(error: Any) -> Any:
        return {"error": error.description}, error.code

    @app.errorhandler(InputError)
    def report(error: InputError) -> Any:
        app.logger.error("%s", error)
        return {"error": "The study's files cannot be used. Tell the experimenter."}, 503

    @app.get("/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @app.post("/trial")
    def start() -> Any:
        name = " ".join(unicodedata.normalize("NFC", field("observer", str)).split())
        if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
            flask.abort(400, f"Type a name of 1 to {_LONGEST_NAME} printable characters.")
        return question(name)

    @app.post("/trial/<token>")
    def answer(token: str) -> Any:
        trial, value, milliseconds = known(token), field("answer", int | float), field("milliseconds", int)
        if not (value in (0, 1) if len(trial.items) == 2 else 0 <= value <= 100) or not 0 <= milliseconds < 2**53:
            flask.abort(400, "The answer is out of range.")
        answers.record(token, value, milliseconds)
        return question(trial.observer)

    @app.get("/trial/<token>/<int:side>/<any(image, reference):role>.png")
    def picture(token: str, side: int, role: str) -> Any:
        items = known(token).items
        item = items[side] if side < len(items) else flask.abort(404)
        path = manifest.picture(getattr(item, role))
        return flask.Response(
            path.read_bytes() if item.x is None else _patch(path, item.x, item.y), mimetype="image/png"
        )

    return app


def serve_app(app: Any, options: ServeOptions, ready: Callable[[str], None]) -> None:
    """Tell `ready` the address, and serve until Ctrl+C."""
    waitress, family = library("waitress"), socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family)
    except OSError as error:
        cause = (error.strerror or "").split(" (")[0]
        raise InputError(f"cannot listen on {options.host}:{options.port} ({cause}); change --port or --host") from None
    with listener:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal, and not worth a line
        server = waitress.create_server(app, sockets=[listener], threads=8, max_request_body_size=1 << 16)
        host = f"[{options.host}]" if family == socket.AF_INET6 else options.host
        ready(f"http://{host}:{listener.getsockname()[1]}/")
        server.run()


@lru_cache(4096)
def _patch(path: Path, x: int, y: int) -> bytes:
    with naming(path):
        return encode_picture(decode_picture(read_bytes(path))[y : y + PATCH, x : x + PATCH])


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
