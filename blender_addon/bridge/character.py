"""Several objects as one Model, and new objects from what the core makes of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import bpy

from facemap_core.base.errors import InputError
from facemap_core.mesh.types import Mesh, Model

from .materials import Materials
from .mirror import mirrored_placements
from .modifiers import refit_modifiers
from .read import read_as_seen, read_mesh
from .scene import at_rest, leave_mode, object_mode
from .write import write_materials, write_mesh


class Character:
    """`model` has one Mesh for each mesh data-block with faces, placed once for each object and mirror image.

    It is read at rest and before modifiers, or with `as_seen` as static meshes that look as the viewport does. It
    holds no reference to Blender's data, so it outlives a job during which the artist edits, deletes or undoes.
    """

    def __init__(self, objects: Iterable[bpy.types.Object], as_seen: bool = False) -> None:
        self.as_seen, self._materials, objects = as_seen, Materials(), list(objects)
        with object_mode(), at_rest([] if as_seen else objects):
            sharing = defaultdict(list)
            for obj in objects:
                shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()) if as_seen else obj
                if shown.data.polygons:
                    sharing[obj if as_seen else obj.data].append(obj)
            if not sharing:
                raise InputError("the meshes have no faces; give a surface")
            users = list(sharing.values())
            meshes = [read_as_seen(u[0], self._materials) if as_seen else read_mesh(u, self._materials) for u in users]
            self._sizes = [_size(group[0]) for group in users]
        self.model = Model(tuple(meshes))
        self._ids = [[obj.session_uid for obj in group] for group in users]

    @property
    def users(self) -> list[list[bpy.types.Object]]:
        """For each mesh of the model, the objects that show it."""
        present = {obj.session_uid: obj for obj in bpy.data.objects}
        if any(uid not in present for ids in self._ids for uid in ids):
            raise InputError("an object was deleted meanwhile; run this again")
        return [[present[uid] for uid in ids] for ids in self._ids]

    @property
    def objects(self) -> list[bpy.types.Object]:
        return [obj for group in self.users for obj in group]

    def ready_for_results(self) -> list[list[bpy.types.Object]]:
        """Go to Object Mode and give `users`, unless a mesh no longer fits what was read."""
        assert not self.as_seen, "meshes that were read as seen do not match their objects' vertices"
        leave_mode()
        users = self.users
        for group, size in zip(users, self._sizes, strict=True):
            if _size(group[0]) != size:
                raise InputError(f"'{group[0].name}' was edited meanwhile; run this again")
        return users

    def add_copies(
        self, meshes: Sequence[Mesh], suffix: str, names: Mapping[str, str] | None = None
    ) -> list[bpy.types.Object]:
        """Duplicate each object with its mesh from `meshes`. A copy is named by `names`, or else with `suffix`.

        As with Blender's own Duplicate, parents, modifiers and drivers that point at a copied object follow the copy.
        """
        copies, rebuilt = {}, []
        for group, original, mesh in zip(self.ready_for_results(), self.model.meshes, meshes, strict=True):
            data, is_new = write_mesh(group[0], original, mesh)
            data.name = group[0].data.name + suffix
            for obj in group:
                copy = copies[obj] = obj.copy()
                copy.name, copy.data = (names or {}).get(obj.name, obj.name + suffix), data
                for collection in self.collections_for(obj):
                    collection.objects.link(copy)
                copy.select_set(False)
                write_materials(copy, mesh, self._materials, suffix)
                rebuilt += [(copy, mesh)] if is_new else []
        _point_at_copies(copies)
        _refit(rebuilt)
        return list(copies.values())

    def replace_meshes(self, meshes: Sequence[Mesh]) -> None:
        """Put `meshes` into the objects themselves, under the old names."""
        rebuilt = []
        for group, original, mesh in zip(self.ready_for_results(), self.model.meshes, meshes, strict=True):
            old, name = group[0].data, group[0].data.name
            data, is_new = write_mesh(group[0], original, mesh)
            if old.shape_keys:
                driven = (*bpy.data.objects, *bpy.data.shape_keys, *bpy.data.armatures, *bpy.data.materials)
                _retarget_drivers(driven, {old.shape_keys: data.shape_keys})
            old.user_remap(data)
            bpy.data.meshes.remove(old)
            data.name = name
            for obj in group:
                write_materials(obj, mesh, self._materials, "")
                rebuilt += [(obj, mesh)] if is_new else []
        self._materials.retire_replaced()
        _refit(rebuilt)

    @staticmethod
    def collections_for(obj: bpy.types.Object) -> list[bpy.types.Collection]:
        """Where a companion of `obj` goes: beside it, unless its collections are another file's."""
        scene = bpy.context.scene.collection
        ours = {scene, *scene.children_recursive}
        return [c for c in obj.users_collection if c in ours and not (c.library or c.override_library)] or [scene]


def triangle_count(objects: Iterable[bpy.types.Object]) -> int:
    """What a budget counts: mirror images too, but not what other modifiers add."""
    return sum((len(o.data.loops) - 2 * len(o.data.polygons)) * len(mirrored_placements(o)) for o in objects)


def _size(obj: bpy.types.Object) -> tuple:
    data = obj.data
    keys = data.shape_keys.key_blocks.keys() if data.shape_keys else None
    return data.session_uid, len(data.vertices), len(data.edges), len(data.loops), keys, obj.vertex_groups.keys()


def _refit(rebuilt: list[tuple[bpy.types.Object, Mesh]]) -> None:
    if modified := [(obj, mesh) for obj, mesh in rebuilt if any(m.type != "ARMATURE" for m in obj.modifiers)]:
        with at_rest(obj for obj, _ in modified):
            for obj, mesh in modified:
                refit_modifiers(obj, mesh)


def _point_at_copies(copies: dict[bpy.types.Object, bpy.types.Object]) -> None:
    twins = copies | {old.data: new.data for old, new in copies.items()}
    twins |= {old.data.shape_keys: new.data.shape_keys for old, new in copies.items() if old.data.shape_keys}
    for copy in copies.values():
        if copy.parent in twins and copy.parent_type == "OBJECT":
            inverse = copy.matrix_parent_inverse.copy()
            copy.parent, copy.matrix_parent_inverse = twins[copy.parent], inverse
        for modifier in copy.modifiers:
            if modifier.type in ("SURFACE_DEFORM", "SHRINKWRAP") and modifier.target in twins:
                modifier.target = twins[modifier.target]
        _retarget_drivers((copy, copy.data, copy.data.shape_keys), twins)


def _retarget_drivers(blocks: Iterable[bpy.types.ID | None], twins: Mapping[bpy.types.ID, bpy.types.ID]) -> None:
    for block in blocks:
        for curve in block.animation_data.drivers if block and block.animation_data else ():
            for target in (target for variable in curve.driver.variables for target in variable.targets):
                if target.id in twins:
                    target.id = twins[target.id]
