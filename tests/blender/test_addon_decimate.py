import bmesh
import numpy as np
import pytest
from mathutils.bvhtree import BVHTree

import facemap_core
from blender_addon.bridge.attributes import gather, read_attribute, write_attribute
from blender_addon.bridge.character import Character, triangle_count
from blender_addon.bridge.groups import set_group
from blender_addon.bridge.importing import open_scene


def lods(bpy, level=1):
    return [obj for obj in bpy.data.objects if obj.name.endswith(f"_LOD{level}")]


def points(obj):
    return read_attribute(obj.data, "position")


def shown(obj):
    """World points and triangles as the viewport has them."""
    (mesh,) = Character([obj], as_seen=True).model.meshes
    return mesh.points @ mesh.placements[0, :3, :3].T + mesh.placements[0, :3, 3], mesh.triangles


def distance(lod, source):
    """Within which nine in ten vertices lie: the inside of the mouth is thinned on purpose."""
    tree = BVHTree.FromPolygons(*(array.tolist() for array in shown(source)))
    return np.percentile([tree.find_nearest(point)[3] for point in shown(lod)[0].tolist()], 90)


def open_edges(bpy, obj):
    whole = bmesh.new()
    whole.from_object(obj, bpy.context.evaluated_depsgraph_get())
    return sum(not edge.is_manifold for edge in whole.edges)


def flagged(data, flags):
    """The end points (E, 2, 3) of the flagged edges."""
    return read_attribute(data, "position")[read_attribute(data, ".edge_verts")[np.ravel(flags) > 0]]


def length(ends):
    return np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).sum()


@pytest.fixture
def ball(bpy):
    bpy.ops.mesh.primitive_uv_sphere_add(segments=64, ring_count=32)
    bpy.ops.object.shade_smooth()
    return bpy.context.object


@pytest.fixture
def plain(bpy):
    """Decimate without looking for a face, and give the first new object."""

    def run(**properties):
        before = set(bpy.data.objects)
        assert bpy.ops.facemap.decimate(no_face=True, **properties) == {"FINISHED"}
        return min(set(bpy.data.objects) - before, key=lambda obj: obj.name)

    return run


@pytest.mark.parametrize(
    "options",
    [
        {"triangles": 2500},
        {"ratio": 0.3, "strength": 2.5, "symmetry": True, "max_bones": 1},
        {"deviation": 0.001, "lock_borders": True, "refit": False},
        {"screen_size": 128, "keep": "Eyes", "visibility": False, "poses": False},
    ],
)
def test_the_operator_gives_the_cores_result(bpy, head, options):
    sources = sorted(head.values(), key=lambda obj: obj.name)
    (expected,) = facemap_core.decimate(Character(sources).model, **options)
    assert bpy.ops.facemap.decimate(**options) == {"FINISHED"}
    assert [obj.name for obj in lods(bpy)] == [f"{obj.name}_LOD1" for obj in sources]
    assert triangle_count(lods(bpy)) == expected.triangles < triangle_count(sources)
    for ours, theirs in zip(Character(lods(bpy)).model.meshes, expected.model.meshes, strict=True):
        assert np.array_equal(ours.triangles, theirs.triangles) and np.array_equal(ours.points, theirs.points)
        assert np.allclose([k.offsets for k in ours.shape_keys], [k.offsets for k in theirs.shape_keys], atol=1e-7)
        assert np.allclose(*(mesh.corner_data["uv0"][mesh.corners] for mesh in (ours, theirs)), atol=1e-6)
        assert ours.skin.weights.shape[1] <= options.get("max_bones", 4)
    assert not any(obj.data.validate() for obj in lods(bpy))


def test_a_lod_keeps_its_keys_drivers_animation_and_rig(bpy, head):
    skin, rig = head["Head"], head["Head"].find_armature()
    keys = skin.data.shape_keys
    smile = keys.key_blocks["mouthSmileLeft"]
    smile.slider_min, smile.slider_max, smile.vertex_group = -1, 2, "head"
    smile.relative_key, keys.key_blocks["cheekPuff"].mute = keys.key_blocks["mouthClose"], True
    for frame, value in ((1, 0), (10, 1)):
        keys.key_blocks["jawOpen"].value = value
        keys.key_blocks["jawOpen"].keyframe_insert("value", frame=frame)
    driver = head["Teeth"].data.shape_keys.key_blocks["jawOpen"].driver_add("value").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id_type, target.id, target.data_path = "KEY", keys, 'key_blocks["jawOpen"].value'
    skin["export"], skin.data["note"] = "yes", 3
    skin.modifiers.new("Soft", "SMOOTH").factor = 0.0
    at_rest = points(skin).copy()
    bpy.ops.facemap.decimate(ratio=0.4)
    lod, teeth = bpy.data.objects["Head_LOD1"], bpy.data.objects["Teeth_LOD1"]
    assert np.array_equal(points(skin), at_rest)
    assert (lod.parent, lod.find_armature(), lod.modifiers.keys()) == (rig, rig, skin.modifiers.keys())
    assert (lod["export"], lod.data["note"], lod.active_material) == ("yes", 3, skin.active_material)
    assert lod.vertex_groups.keys() == skin.vertex_groups.keys() and lod.data.has_custom_normals
    blocks = lod.data.shape_keys.key_blocks
    smile = blocks["mouthSmileLeft"]
    assert blocks.keys() == keys.key_blocks.keys() and blocks["cheekPuff"].mute
    assert (smile.slider_min, smile.slider_max, smile.vertex_group, smile.relative_key) == (
        -1,
        2,
        "head",
        blocks["mouthClose"],
    )
    assert teeth.data.shape_keys.animation_data.drivers[0].driver.variables[0].targets[0].id == lod.data.shape_keys
    closed = shown(lod)[0]
    bpy.context.scene.frame_set(10)
    rig.pose.bones["head"].rotation_quaternion = 0.9, 0.1, 0.4, 0
    assert teeth.data.shape_keys.key_blocks["jawOpen"].value == 1
    assert np.linalg.norm(shown(lod)[0] - closed, axis=1).max() > 0.05
    assert distance(lod, skin) < 0.002


def test_a_posed_rig_gives_the_lod_of_the_rest_pose(bpy, head):
    rig = head["Head"].find_armature()
    bpy.ops.facemap.decimate(ratio=0.2)
    rig.pose.bones["neck"].rotation_quaternion = 0.7, 0.3, 0.6, 0
    head["Head"].data.shape_keys.key_blocks["jawOpen"].value = 1
    bpy.ops.facemap.decimate(ratio=0.2)
    assert all(np.array_equal(points(a), points(b)) for a, b in zip(lods(bpy, 1), lods(bpy, 2), strict=True))
    assert rig.data.pose_position == "POSE"


def test_unapplied_and_negative_scale(bpy, head):
    rig = head["Head"].find_armature()
    rig.scale, rig.rotation_quaternion, rig.location = (-30, 30, 36), (0.8, 0, 0, 0.6), (5, 1, 2)
    bpy.ops.facemap.decimate(ratio=0.3)
    lod = bpy.data.objects["Head_LOD1"]
    assert distance(lod, head["Head"]) < 30 * 0.002
    facing = np.repeat(gather(lod.data.polygon_normals, "vector", np.float32, 3), 3, axis=0)
    assert np.median((facing * gather(lod.data.corner_normals, "vector", np.float32, 3)).sum(axis=1)) > 0.9


def test_make_lods_builds_a_chain_and_numbers_on(bpy, ball, draw):
    bpy.ops.facemap.make_lods(triangles=2000, levels=2, step=0.25, no_face=True)
    bpy.ops.facemap.make_lods(targets="300; 100", no_face=True, show_result=True)
    for level, budget in enumerate((2000, 500, 300, 100), 1):
        assert 0.95 * budget <= triangle_count(lods(bpy, level)) <= budget
    assert [obj.name for obj in bpy.context.visible_objects] == ["Sphere_LOD3"]
    assert "Source: 3,968 triangles" in draw("FACEMAP_PT_decimate")
    bpy.ops.facemap.show_lod(level=0)
    assert bpy.context.visible_objects == bpy.context.selected_objects == [ball]


def test_painted_importance_and_locks(ball, plain):
    x, _, z = points(ball).T
    set_group(ball, "FaceMap More", x > 0.3)
    set_group(ball, "FaceMap Less", x < -0.3)
    set_group(ball, "FaceMap Lock", np.abs(z) < 0.01)
    kept = points(plain(triangles=1000))
    off_lock = kept[np.abs(kept[:, 2]) > 0.01]
    assert (off_lock[:, 0] > 0.3).sum() > 3 * (off_lock[:, 0] < -0.3).sum()
    assert set(map(tuple, points(ball)[np.abs(z) < 0.01])) <= set(map(tuple, kept))


@pytest.mark.parametrize("triangles", [1500, 300])
def test_seams_sharp_edges_and_creases_stay_on_their_lines(ball, plain, triangles):
    data = ball.data
    ends = flagged(data, np.ones(len(data.edges)))
    ring, meridian = np.abs(ends[..., 2]).max(axis=1) < 0.01, np.abs(ends[..., 0]).max(axis=1) < 1e-4
    arc = meridian & (ends[..., 1].min(axis=1) > 0.5)  # it crosses the ring, and ends in the open
    data.edges.foreach_set("use_seam", arc)
    write_attribute(data, "sharp_edge", "BOOLEAN", "EDGE", ring)
    write_attribute(data, "crease_edge", "FLOAT", "EDGE", 0.7 * (ring & (ends[..., 0].min(axis=1) > -0.01)))
    lod = plain(triangles=triangles).data
    seams, sharp = flagged(lod, gather(lod.edges, "use_seam", bool)), flagged(lod, read_attribute(lod, "sharp_edge"))
    assert np.abs(seams[..., 0]).max() < 0.05 and length(seams) == pytest.approx(length(ends[arc]), rel=0.2)
    assert np.abs(sharp[..., 2]).max() < 0.05 and length(sharp) == pytest.approx(2 * np.pi, rel=0.05)
    creases = read_attribute(lod, "crease_edge")
    assert creases.max() == pytest.approx(0.7) and length(flagged(lod, creases)) == pytest.approx(np.pi, rel=0.2)


def test_groups_colours_attributes_and_materials_follow_the_surface(bpy, ball, plain):
    data = ball.data
    ramp = points(ball)[:, 2] / 2 + 0.5
    set_group(ball, "Ramp", ramp)
    write_attribute(data, "wet", "FLOAT", "POINT", ramp)
    write_attribute(data, "Paint", "FLOAT_COLOR", "POINT", np.repeat(ramp[:, None], 4, axis=1))
    data.color_attributes.default_color_name = "Paint"
    top = gather(data.polygons, "center", np.float32, 3)[:, 2] > 0
    write_attribute(data, "material_index", "INT", "FACE", top)
    write_attribute(data, "part", "INT", "FACE", 7 * top)
    for name in ("Low", "High"):
        data.materials.append(bpy.data.materials.new(name))
    ball.material_slots[1].link, ball.material_slots[1].material = "OBJECT", bpy.data.materials.new("Own")
    lod = plain(ratio=0.2)
    ramp = points(lod)[:, 2] / 2 + 0.5
    weights = [sum(member.weight for member in vertex.groups) for vertex in lod.data.vertices]
    for values in (weights, read_attribute(lod.data, "wet")[:, 0], read_attribute(lod.data, "Paint")[:, 1]):
        assert np.allclose(values, ramp, atol=0.03)
    top = gather(lod.data.polygons, "center", np.float32, 3)[:, 2] > 0
    assert np.array_equal(read_attribute(lod.data, "material_index")[:, 0], top)
    assert np.array_equal(read_attribute(lod.data, "part")[:, 0], 7 * top)
    assert [slot.material.name for slot in lod.material_slots] == ["Low", "Own"]


def test_flat_shaded_quads_and_concave_ngons(bpy, plain):
    bpy.ops.mesh.primitive_cylinder_add(vertices=200, calc_uvs=False)
    star = bpy.context.object
    angles = np.arctan2(*points(star)[:, :2].T)
    stretch = np.c_[np.repeat(1 + 0.5 * np.cos(3 * angles)[:, None], 2, axis=1), np.ones(len(angles))]
    write_attribute(star.data, "position", "FLOAT_VECTOR", "POINT", points(star) * stretch)
    star.data.update()
    lod = plain(ratio=0.3)
    assert not lod.data.has_custom_normals and not any(face.use_smooth for face in lod.data.polygons)
    areas = [sum(face.area for face in obj.data.polygons) for obj in (lod, star)]
    assert areas[0] == pytest.approx(areas[1], rel=0.02) and open_edges(bpy, lod) == 0


@pytest.mark.parametrize("through_object", [False, True])
def test_a_mirrored_half_counts_twice_and_stays_closed(bpy, head, select, through_object):
    half = head["Head"]
    cut = bmesh.new()
    cut.from_mesh(half.data)
    bmesh.ops.delete(cut, geom=[v for v in cut.verts if v.co.x < -1e-6], context="VERTS")
    cut.to_mesh(half.data)
    mirror = half.modifiers.new("Mirror", "MIRROR")
    mirror.merge_threshold, mirror.mirror_object = 1e-5, half.parent if through_object else None
    select(half)
    bpy.ops.mesh.customdata_custom_splitnormals_clear()
    bpy.ops.facemap.decimate(triangles=1200)  # finds the face, so it saw both halves
    (lod,) = lods(bpy)
    assert 1150 <= len(shown(lod)[1]) <= 1200 and lod.modifiers["Mirror"]
    on_plane = points(lod)[read_attribute(lod.data, ".corner_vert")[:, 0], 0] == 0
    assert np.median(np.abs(gather(lod.data.corner_normals, "vector", np.float32, 3)[on_plane, 0])) < 0.01
    whole = bmesh.new()
    whole.from_object(lod, bpy.context.evaluated_depsgraph_get())
    cracks = [e for e in whole.edges if e.is_boundary and max(abs(v.co.x) for v in e.verts) < 0.002]
    print([[tuple(round(x, 4) for x in v.co) for v in e.verts] for e in cracks])
    assert [e.calc_length() for e in cracks if e.calc_length() > 0.002] == []


def test_objects_that_share_a_mesh_share_its_lod(bpy, ball, select, plain):
    twin = ball.copy()
    twin.name, twin.parent, twin.location = "Twin", ball, (3, 0, 0)
    bpy.context.scene.collection.objects.link(twin)
    select(ball, twin)
    plain(triangles=1000)
    first, second = lods(bpy)
    assert first.data == second.data and 950 <= triangle_count([first, second]) <= 1000
    bpy.context.view_layer.update()
    assert second.parent == first and second.matrix_world == twin.matrix_world


def test_objects_linked_from_a_library_get_local_lods(bpy, head_blend, select, refused):
    with bpy.data.libraries.load(str(head_blend), link=True) as (available, wanted):
        wanted.objects = available.objects
    for obj in wanted.objects:
        bpy.context.scene.collection.objects.link(obj)
    select(bpy.data.objects["Head"].parent)
    assert "make it local" in refused(bpy.ops.facemap.saliency)
    bpy.ops.facemap.landmarks()
    bpy.ops.facemap.decimate(ratio=0.2)
    lod = bpy.data.objects["Head_LOD1"]
    assert len(lods(bpy)) == 5 and not (lod.library or lod.data.library or lod.data.shape_keys.library)
    assert distance(lod, bpy.data.objects["Head"]) < 0.003


@pytest.mark.parametrize("has_uvs", [True, False])
def test_baked_normals_shade_a_lod_like_its_source_in_cycles(bpy, plain, tmp_path, has_uvs):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=64, y_subdivisions=64, calc_uvs=has_uvs)
    bpy.ops.object.shade_smooth()
    source, scene = bpy.context.object, bpy.context.scene
    x, y, _ = points(source).T
    write_attribute(
        source.data, "position", "FLOAT_VECTOR", "POINT", np.c_[x, y, 0.02 * (np.sin(15 * x) + np.sin(11 * y))]
    )
    source.data.update()
    bare, baked = plain(triangles=60), plain(triangles=60, bake_normals=True, bake_size=256)
    assert not source.material_slots and len(baked.data.uv_layers) == 1
    bpy.ops.object.camera_add(location=(0, 0, 2))
    bpy.context.object.data.type, bpy.context.object.data.ortho_scale = "ORTHO", 1.8
    scene.camera, scene.render.engine, scene.cycles.samples = bpy.context.object, "CYCLES", 1
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.cycles.use_denoising, scene.render.image_settings.file_format = False, "OPEN_EXR"
    source.active_material = bare.active_material = baked.active_material.copy()
    for obj, node in ((source, "ShaderNodeNewGeometry"), (baked, None)):  # each glows with its shading normal
        nodes = obj.active_material.node_tree.nodes
        normal = (nodes.new(node) if node else nodes["Normal Map"]).outputs["Normal"]
        obj.active_material.node_tree.links.new(normal, nodes["Material Output"].inputs["Surface"])

    def picture(shown):
        for obj in (source, bare, baked):
            obj.hide_render = obj != shown
        scene.render.filepath = str(tmp_path / f"{shown.name}.exr")
        bpy.ops.render.render(write_still=True)
        return np.array(bpy.data.images.load(scene.render.filepath).pixels[:])

    expected = picture(source)
    assert np.abs(picture(baked) - expected).mean() < 0.3 * np.abs(picture(bare) - expected).mean()


def test_edit_mode_changes_count(bpy, ball, plain):
    ball.shape_key_add(name="Basis")
    ball.shape_key_add(name="Wide", from_mix=False).value = 0
    bpy.ops.object.mode_set(mode="EDIT")
    for vertex in bmesh.from_edit_mesh(ball.data).verts:
        vertex.co.z *= 3
    lod = plain(ratio=0.2)
    assert points(lod)[:, 2].max() == pytest.approx(3, abs=0.1) and lod.mode == ball.mode == "OBJECT"


def test_hooks_and_bound_modifiers_work_on_the_new_vertices(bpy, ball, select, plain):
    bpy.ops.mesh.primitive_ico_sphere_add(radius=1.5)
    cage = bpy.context.object
    bpy.ops.object.empty_add()
    handle = bpy.context.object
    select(ball)
    ball.modifiers.new("Wrap", "SURFACE_DEFORM").target = cage
    bpy.ops.object.surfacedeform_bind(modifier="Wrap")
    hook = ball.modifiers.new("Hook", "HOOK")
    hook.object = handle
    hook.vertex_indices_set(np.flatnonzero(points(ball)[:, 2] > 0).tolist())
    lod = plain(ratio=0.2)
    write_attribute(cage.data, "position", "FLOAT_VECTOR", "POINT", points(cage) + np.eye(3)[0])
    cage.data.update()
    handle.location.z = 2
    moves, height = shown(lod)[0] - points(lod)[:, [0, 2, 1]] * (1, 1, -1), points(lod)[:, 2]
    assert np.allclose(moves[height > 0.2], (1, 2, 0), atol=0.01) and np.allclose(
        moves[height < -0.1], (1, 0, 0), atol=0.01
    )


def test_mistakes_get_a_plain_report_and_change_nothing(bpy, ball, select, refused):
    decimate = bpy.ops.facemap.decimate
    bpy.ops.object.mode_set(mode="EDIT")
    assert "tick No Face" in refused(decimate, ratio=0.5)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert "or use Ratio" in refused(decimate, triangles=10**6, no_face=True)
    assert "Triangles is 0" in refused(decimate, triangles=0)
    assert "Ratio is 1.5" in refused(decimate, ratio=1.5)
    assert "give one of them" in refused(decimate, triangles=100, ratio=0.5)
    assert "Leave Alone takes Sphere" in refused(decimate, keep="Hat", no_face=True)
    for text in ("8,000 4,000", "many"):
        assert "plain numbers" in refused(bpy.ops.facemap.make_lods, targets=text)
    select()
    assert "Nothing is selected" in refused(decimate)
    bpy.ops.object.camera_add()
    assert "No mesh is selected" in refused(decimate)
    bpy.ops.object.add(type="MESH")
    assert "no faces" in refused(decimate)


@pytest.mark.parametrize("name", ["ict_rigged.blend", "rocketbox.fbx"])
def test_real_rigs_come_back_whole_and_still_animate(bpy, cli, shared, tmp_path, name):
    def poses(path):
        """The file's one mesh, and how far its vertices move for each shape key and for a turn of each bone."""
        open_scene(path)
        (obj,) = (obj for obj in bpy.data.objects if obj.type == "MESH")
        rig, (mesh,) = obj.find_armature(), Character([obj]).model.meshes
        animated = bool(rig.animation_data and rig.animation_data.action)
        rig.animation_data_clear()
        rest, reach = shown(obj)[0], {}
        for key in obj.data.shape_keys.key_blocks[1:]:
            key.value = 1
            reach[key.name] = np.linalg.norm(shown(obj)[0] - rest, axis=1).max()
            key.value = 0
        for bone in rig.pose.bones:
            before = bone.matrix_basis.copy()
            bone.location.x += 0.05 / rig.scale.x
            reach[bone.name] = np.linalg.norm(shown(obj)[0] - rest, axis=1).max()
            bone.matrix_basis = before
        used = {obj.vertex_groups[joint].name for joint in np.unique(mesh.skin.joints[mesh.skin.weights > 0]).tolist()}
        return mesh, reach, used, animated

    source = shared / "heads/formats" / name
    budget = cli("decimate", source, "-o", tmp_path / name, "--ratio", 0.4, "--json").json["lods"][0]["budget"]
    (_, before, bones, animated), (lod, after, kept, still) = poses(source), poses(tmp_path / name)
    assert 0.95 * budget <= lod.triangle_count <= budget and (kept, still) == (bones, animated)
    assert np.allclose(lod.skin.weights.sum(axis=1), 1, atol=0.01)
    assert after.keys() == before.keys()
    assert [name for name in before if after[name] < 0.75 * before[name] - 0.0005] == []
    assert np.median([after[name] / reach for name, reach in before.items() if reach > 0]) == pytest.approx(1, abs=0.05)
