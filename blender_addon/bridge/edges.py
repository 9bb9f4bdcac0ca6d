"""Edge attributes (seams, sharp edges, creases...) through a core that knows only points, corners and faces.

Marked edges cut the corners around a vertex into fans. Each corner is labelled with the marked edge by which its fan
leaves the vertex. So labels differ across a marked edge, which makes the core keep it, and each label names the source
edge whose values a new edge should get.
"""

from __future__ import annotations

import bpy
import numpy as np

from facemap_core.mesh.types import Mesh

from .attributes import PRIVATE, gather, own_attributes, read_attribute, write_attribute

FAN, NEARBY = f"{PRIVATE}edge/fan", f"{PRIVATE}edge/nearby"
_ALWAYS_LINES = ("uv_seam", "sharp_edge")
_MOST_MARKED = 0.25  # values on a larger share of the edges are a field, not lines to be kept in place


def edge_labels(data: bpy.types.Mesh, flat: bool) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The point and corner attributes that carry the mesh's edge attributes."""
    layers = _layers(data, flat)
    point_data, corner_data = {}, {}
    if not all(is_lines for *_, is_lines in layers):
        point_data[NEARBY] = np.zeros(len(data.vertices), np.int32)
        point_data[NEARBY][read_attribute(data, ".edge_verts")] = np.arange(len(data.edges))[:, None]
    marked = np.any([values.any(axis=1) for _, _, values, is_lines in layers if is_lines], axis=0)
    if marked.any():
        corner_data[FAN] = _fan_labels(data, marked)
    return point_data, corner_data


def write_edges(data: bpy.types.Mesh, source: bpy.types.Mesh, mesh: Mesh) -> None:
    """Give `data`, which has the triangles of `mesh`, the edge attributes of `source`."""
    if not (layers := _layers(source, "normal" not in mesh.corner_data)):
        return
    origins = np.full(len(data.edges), -1)
    if FAN in mesh.corner_data:
        labels = mesh.corner_data[FAN][mesh.corners.ravel(), 0]
        edges, following, twin = _half_edges(data)
        at = np.flatnonzero(labels >= 0)
        here, there, across = labels[at], labels[following[at]], twin[at]
        cut = (across < 0) | (here != labels[following[across]]) | (there != labels[across]) | (here == there)
        origins[edges[at[cut]]] = here[cut]
    for name, data_type, values, is_lines in layers:
        if is_lines:
            write_attribute(data, name, data_type, "EDGE", values[origins] * (origins >= 0)[:, None])
        elif NEARBY in mesh.point_data:
            nearby = mesh.point_data[NEARBY][read_attribute(data, ".edge_verts")[:, 0], 0]
            write_attribute(data, name, data_type, "EDGE", values[nearby])


def _layers(data: bpy.types.Mesh, flat: bool) -> list[tuple[str, str, np.ndarray, bool]]:
    """Each edge attribute's name, data type and values, and whether it draws lines."""
    arrays = {
        name: (kind, read_attribute(data, name)) for name, kind, domain in own_attributes(data) if domain == "EDGE"
    }
    if "uv_seam" not in arrays and (seams := gather(data.edges, "use_seam", np.bool_)).any():
        arrays[".uv_seam"] = "BOOLEAN", seams  # its name in older versions of Blender
    return [
        (
            name,
            kind,
            values,
            values.any(axis=1).mean() <= _MOST_MARKED or (name.lstrip(".") in _ALWAYS_LINES and not flat),
        )
        for name, (kind, values) in arrays.items()
    ]


def _half_edges(data: bpy.types.Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each corner: the edge that leaves it, the face's next corner, and the corner that runs that edge the other
    way (-1 where there is not exactly one)."""
    edges, vertices = read_attribute(data, ".corner_edge")[:, 0], read_attribute(data, ".corner_vert")[:, 0]
    starts, corners = gather(data.polygons, "loop_start", np.int32)[:, 0], np.arange(len(edges))
    following = corners + 1
    following[np.r_[starts[1:], len(edges)] - 1] = starts
    paired = (np.bincount(edges) == 2)[edges]
    twin = np.where(paired, np.bincount(edges, corners).astype(np.int64)[edges] - corners, corners)
    return edges, following, np.where(vertices[twin] != vertices, twin, -1)


def _fan_labels(data: bpy.types.Mesh, marked: np.ndarray) -> np.ndarray:
    edges, following, twin = _half_edges(data)
    touched = np.zeros(len(data.vertices), bool)
    touched[read_attribute(data, ".edge_verts")[marked]] = True
    at = np.flatnonzero(touched[read_attribute(data, ".corner_vert")[:, 0]])
    last = np.arange(len(edges))  # the corner at which each one's fan ends, found by doubling the stride
    last[at] = np.where(marked[edges[at]] | (twin[at] < 0), at, following[twin[at]])
    for _ in range(10):
        last[at] = last[last[at]]
    labels = np.full(len(edges), -1, np.int32)
    labels[at] = np.where(marked[edges[last[at]]], edges[last[at]], -1)
    return labels
