"""The studio in Cycles or EEVEE. One headless Blender serves a whole batch; blender_addon/studio.py is its script."""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.formats import headless, portable
from facemap_core.image.codec import decode_picture, encode_picture
from facemap_core.mesh.material import Texture
from facemap_core.options.stimuli import StimuliOptions
from facemap_core.perception import studio
from facemap_core.perception.studio import Look
from facemap_core.render.camera import Camera

_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
_DONE = "facemap3d: the views are written"


class BlenderRenderer:
    def __init__(self, process: subprocess.Popen[str], folder: Path, cameras: dict[str, Camera]) -> None:
        self._process, self._folder, self._cameras = process, folder, cameras
        self._turn, self._numbers = threading.Lock(), count()
        self._stopped = False
        self._error = "without a message"
        self._textures: dict[int, tuple[np.ndarray, Path]] = {}  # those that Blender has loaded, by their pixels' id

    def draw(self, look: Look) -> dict[str, np.ndarray]:
        """Each view in 8-bit sRGB. Threads take turns, so one can distort a head while another's is rendered."""
        with self._turn:
            if self._stopped:
                raise CancelledError
            self._write_textures(look)

            def file(texture: Texture | None) -> Path | None:
                return self._textures[id(look.pixels[texture.image])][1] if texture else None

            materials = [
                {"colour": list(map(float, m.colour)), "alpha": m.alpha, "cutoff": m.alpha_cutoff}
                | {"colour_texture": file(m.colour_texture), "normal_texture": file(m.normal_texture)}
                for m in look.surface.materials
            ]
            paths = {view: self._folder / f"{view}.bmp" for view in self._cameras}
            views = {str(paths[view]): view_matrix(c.axes, c.distance) for view, c in self._cameras.items()}
            self._render({"mesh": self._write_mesh(look), "materials": materials, "views": views})
            return {view: decode_picture(path.read_bytes()) for view, path in paths.items()}

    def stop(self) -> None:
        """At once, even in mid-render. After this no thread writes to the folder."""
        self._stopped = True
        self._process.kill()
        with self._turn, suppress(OSError), self._process:
            pass  # leaving the process closes its pipes and waits for it

    def _render(self, job: dict[str, Any]) -> None:
        with suppress(OSError):  # a Blender that has ended is reported below, with its last error
            print(json.dumps(job, default=str), file=self._process.stdin, flush=True)
        for line in self._process.stdout or ():
            if _DONE in line:
                return
            if "Error" in line:
                self._error = line.strip()
        raise InputError(f"Blender stopped ({self._error:.200}); try again, or use another --renderer")

    def _write_textures(self, look: Look) -> None:
        wanted = {id(pixels): pixels for pixels in look.pixels.values()}
        for key in self._textures.keys() - wanted.keys():
            self._textures.pop(key)[1].unlink()
        for key in wanted.keys() - self._textures.keys():
            path = self._folder / f"{next(self._numbers)}.tga"
            path.write_bytes(encode_picture(wanted[key], path.suffix))
            self._textures[key] = wanted[key], path

    def _write_mesh(self, look: Look) -> Path:
        s, path = look.surface, self._folder / "mesh.npz"
        faces = (s.triangles != np.roll(s.triangles, 1, axis=1)).all(axis=1)  # Blender wants three distinct points
        corners = s.corners[faces]
        arrays: dict[str, Any] = {} if s.colours is None else {"colours": s.colours[corners]}
        arrays |= {"points": s.points @ _Z_UP.T, "triangles": s.triangles[faces], "materials": s.face_materials[faces]}
        arrays |= {"normals": (s.normals @ _Z_UP.T)[corners], "uvs": (s.uvs * (1, -1) + (0, 1)).astype("f4")[corners]}
        np.savez(path, **arrays)
        return path


@contextmanager
def blender_renderer(
    cameras: dict[str, Camera], panorama: np.ndarray, options: StimuliOptions
) -> Iterator[BlenderRenderer]:
    """Blender also ends if this process is killed, because its input closes."""
    with tempfile.TemporaryDirectory(prefix="facemap3d-") as scratch:
        folder, command = Path(scratch), headless.blender_command(scratch)
        (folder / "sky.hdr").write_bytes(cv2.imencode(".hdr", panorama[..., ::-1])[1].tobytes())
        portable.dump(("studio:serve", (studio_settings(options, folder / "sky.hdr"),)), folder / "request")
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=headless.blender_environment(scratch),
                text=True,
                errors="replace",
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise InputError(f"{command[0]} cannot be started ({error.strerror}); name another Blender") from None
        renderer = BlenderRenderer(process, folder, cameras)
        try:
            yield renderer
        finally:
            renderer.stop()


def studio_settings(options: StimuliOptions, panorama: Path) -> dict[str, Any]:
    chosen = {name: getattr(options, name) for name in ("renderer", "samples", "seed", "size")}
    lights = {"panorama": str(panorama), "rim": view_matrix(studio.RIM_AXES, 1), "rim_strength": studio.RIM_STRENGTH}
    return chosen | lights | {"field_of_view": studio.FIELD_OF_VIEW, "background": studio.BACKGROUND, "done": _DONE}


def view_matrix(axes: np.ndarray, distance: float) -> list[list[float]]:
    """Of an object that looks at the centre, down its -Z."""
    return [*(_Z_UP @ np.column_stack([*axes, axes[2] * distance])).tolist(), [0, 0, 0, 1]]
