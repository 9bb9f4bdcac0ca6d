"""Small meshes to test on, and measures of meshes that share no code with the product."""

from collections import Counter

import numpy as np
import trimesh

import facemap_core
from facemap_core import Mesh


def blob(seed=0, subdivisions=4):
    """A lumpy ball whose every face looks away from the origin."""
    ball = trimesh.creation.icosphere(subdivisions)
    waves = np.random.default_rng(seed).normal(0, 2.5, (3, 5))
    return ball.vertices * (1 + 0.04 * np.sin(ball.vertices @ waves).sum(axis=1, keepdims=True)), np.array(ball.faces)


def sheet(n=30, seed=0, height=0.05):
    """A rolling unit square in the XY plane, facing +Z."""
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, n + 1)] * 2))
    a, b = np.random.default_rng(seed).uniform(3, 9, 2)
    corner = (np.arange(n)[:, None] * (n + 1) + np.arange(n)).reshape(-1, 1)
    triangles = (corner + np.array([0, 1, n + 2, 0, n + 2, n + 1])).reshape(-1, 3)
    return np.c_[x, y, height * np.sin(a * x) * np.cos(b * y)], triangles


def cut(source, **options):
    """The meshes of one LOD of something that has no face."""
    (lod,) = facemap_core.decimate(source, no_face=True, **options)
    return lod.model.meshes


def open_edges(*meshes: Mesh):
    """Directed edges, as pairs of positions, that no edge runs back along."""
    edges = Counter(
        (tuple(face[k]), tuple(face[(k + 1) % 3]))
        for mesh in meshes
        for face in mesh.points[mesh.triangles].tolist()
        for k in range(3)
    )
    return {edge for edge, count in edges.items() if count != edges[edge[::-1]]}


def as_trimesh(mesh):
    return trimesh.Trimesh(mesh.points, mesh.triangles, process=False)


def at_corners(mesh, name):
    return mesh.corner_data[name][mesh.corners]


def distances(points, mesh):
    """From each point to the nearest of all triangles."""
    faces = mesh.points[mesh.triangles].astype(float)
    nearest = [trimesh.triangles.closest_point(faces, np.tile(point, (len(faces), 1))) - point for point in points]
    return np.linalg.norm(nearest, axis=2).min(axis=1)
