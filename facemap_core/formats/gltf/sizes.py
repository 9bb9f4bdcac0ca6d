"""What a glTF file would unpack to, from its JSON alone. A few bytes of it can ask for any amount."""

from __future__ import annotations

from facemap_core.base.errors import InputError
from facemap_core.base.limits import check_file_size, check_instance_count
from facemap_core.formats.gltf.document import Document, primitive_accessors
from facemap_core.formats.gltf.primitives import TRIANGLES, holds_triangles
from facemap_core.formats.gltf.scene import Scene
from facemap_core.formats.gltf.schema import DRACO, WIDTHS
from facemap_core.mesh.types import check_triangle_count


def check_sizes(document: Document, scene: Scene) -> None:
    accessors = document.listed("accessors")
    triangles = instances = floats = longest = 0
    for index, mesh in enumerate(document.listed("meshes")):
        primitives, copies = list(filter(holds_triangles, mesh["primitives"])), scene.copies(index)
        instances += copies * len(primitives)
        for primitive in primitives:
            corners = accessors[primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
            triangles += copies * (corners // 3 if primitive.get("mode", TRIANGLES) == TRIANGLES else corners)
            used = [accessors[at] for at in primitive_accessors(primitive)]
            floats += sum(min(one["count"], corners) * WIDTHS[one["type"]] for one in used)
            floats += sum(3 * corners for target in primitive.get("targets", []) if "POSITION" not in target)
            if DRACO not in primitive.get("extensions", {}):
                longest = max(longest, *(one["count"] for one in used))
    check_triangle_count(triangles)
    check_instance_count(instances)
    check_file_size(4 * max(floats, sum(one["count"] * WIDTHS[one["type"]] for one in accessors)), "unpacked, it")
    if longest > sum(map(len, document.views)):
        raise InputError(f"an accessor has {longest:,} rows, more than the file could hold; export it again")
