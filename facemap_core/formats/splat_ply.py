"""The PLY of 3D Gaussian Splatting. Properties are found by name, in any order and of any type."""

from __future__ import annotations

import io
from collections.abc import Mapping

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from facemap_core.base.errors import InputError
from facemap_core.formats import ply_elements
from facemap_core.formats.ply_elements import CUT_SHORT, number_type
from facemap_core.mesh.gaussians import OPACITY, ROTATION, SCALE, Gaussians, check_splat_count

_SHAPE = ("x", "y", "z", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3", "opacity")
_NO_SIZE = -30.0  # the logarithm of a scale of zero


class Header(ply_elements.Header):
    @property
    def splat_count(self) -> int:
        return self.rows("vertex")

    def record(self, element: str) -> np.dtype:
        kinds = self.elements[element].properties
        if any(kind.startswith("list") for kind in kinds.values()):
            raise InputError(f"its {element} element is not made of plain numbers; export it as a 3DGS PLY")
        return np.dtype([(name, number_type(kind)) for name, kind in kinds.items()]).newbyteorder(self.byte_order)

    def sizes(self) -> dict[str, int]:
        """The bytes of each element that has any."""
        return {name: rows * self.record(name).itemsize for name, (rows, _) in self.elements.items() if rows}

    def check_length(self, data: bytes) -> None:
        check_splat_count(self.splat_count)
        if self.encoding != "ascii" and len(data) < self.length + sum(self.sizes().values()):
            raise InputError(CUT_SHORT)


def read(header: Header, data: bytes) -> Gaussians:
    check_splat_count(header.splat_count)
    present = header.elements["vertex"].properties
    higher = sum(name.startswith("f_rest_") for name in present)
    names = [*_SHAPE, *_colour_names(1 + -(-higher // 3))]
    if not {"scale_0", "rot_0"} & set(present):
        raise InputError("it is a plain point cloud, with no faces and no splat sizes; give a mesh or a 3DGS PLY")
    flat = "scale_2" not in present  # the surfels of 2DGS
    if missing := [name for name in names if name not in present and name != "scale_2"]:
        raise InputError(f"its splats have no {missing[0]}; export it as a standard 3DGS PLY")
    header.check_length(data)
    columns = [list(present).index(name if name in present else "x") for name in names]
    table = _vertices(header, data).take(columns, axis=1)
    table[:, OPACITY] = finite_logits(table[:, OPACITY])
    table[:, SCALE] = np.where(np.isneginf(table[:, SCALE]) | [False, False, flat], _NO_SIZE, table[:, SCALE])
    table[~table[:, ROTATION].any(axis=1), ROTATION.start] = 1
    return Gaussians(table)


def finite_logits(logits: np.ndarray) -> np.ndarray:
    """Exporters write an opacity of exactly 0 or 1 as an infinity."""
    return np.nan_to_num(logits, nan=np.nan, posinf=20, neginf=-20)


def encode(splats: Gaussians, extra: Mapping[str, np.ndarray]) -> bytes:
    """With the properties in the order of the reference implementation, which some viewers rely on."""
    own = [*_SHAPE, *_colour_names(splats.harmonics.shape[1])]
    colours = [*own[11:14], *(f"f_rest_{k}" for k in range(len(own) - 14))]
    names = [*_SHAPE[:3], "nx", "ny", "nz", *colours, "opacity", *_SHAPE[3:10], *extra]
    table = splats.table.take([own.index(name) if name in own else 0 for name in names], axis=1)
    table[:, 3:6] = 0
    for name, values in extra.items():
        table[:, names.index(name)] = values
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}"]
    lines += [*(f"property float {name}" for name in names), "end_header", ""]
    return "\n".join(lines).encode() + table.astype("<f4", copy=False).tobytes()


def _colour_names(terms: int) -> list[str]:
    """In the order of our table. The file lists all of red's higher terms, then green's, then blue's."""
    higher = [f"f_rest_{channel * (terms - 1) + term}" for term in range(terms - 1) for channel in range(3)]
    return ["f_dc_0", "f_dc_1", "f_dc_2", *higher]


def _vertices(header: Header, data: bytes) -> np.ndarray:
    earlier = list(header.elements)[: list(header.elements).index("vertex")]
    if header.encoding != "ascii":
        start = header.length + sum(header.sizes().get(name, 0) for name in earlier)
        records = np.frombuffer(data, header.record("vertex"), header.splat_count, start)
        return structured_to_unstructured(records, np.dtype(np.float32))
    skipped = sum(header.elements[name].rows for name in earlier)
    lines = data[header.length :].strip().splitlines()
    lines = [line for line in lines if line.strip()][skipped : skipped + header.splat_count]
    try:
        values = np.loadtxt(io.BytesIO(b"\n".join(lines)), np.float32) if lines else np.empty(0)
        return values.reshape(header.splat_count, len(header.elements["vertex"].properties))
    except ValueError:
        raise InputError("the file is cut short or damaged; export it again") from None
