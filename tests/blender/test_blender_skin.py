import numpy as np

from facemap_core.image.colour import to_linear


def image_node(obj):
    return next(node for node in obj.active_material.node_tree.nodes if node.type == "TEX_IMAGE")


def pixels(image):
    return np.array(image.pixels[:], np.float32).reshape(image.size[1], -1, 4)[..., :3]


def shown_colour(bpy, select, material):
    """The material's base colour over its whole map, as Cycles works it out."""
    bpy.ops.mesh.primitive_plane_add(location=(9, 0, 0))
    plane, copy = bpy.context.object, material.copy()
    plane.data.materials.append(copy)
    target = copy.node_tree.nodes.active = copy.node_tree.nodes.new("ShaderNodeTexImage")
    target.image = bpy.data.images.new("baked", 256, 256, float_buffer=True)
    shader = next(node for node in copy.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    copy.node_tree.links.new(shader.inputs["Base Color"].links[0].from_socket, shader.inputs["Emission Color"])
    shader.inputs["Emission Strength"].default_value = 1
    select(plane)
    bpy.context.scene.render.engine, bpy.context.scene.cycles.samples = "CYCLES", 1
    bpy.ops.object.bake(type="EMIT")
    colours = pixels(target.image)
    bpy.data.batch_remove([target.image, copy, plane.data])
    return colours


def test_sliders_show_what_the_edit_bakes(bpy, head, select, draw):
    material = head["Head"].active_material
    plain = shown_colour(bpy, select, material)
    select(*head.values())
    nodes, images = len(material.node_tree.nodes), len(bpy.data.images)
    assert bpy.ops.facemap.skin() == {"FINISHED"}
    draw("FACEMAP_PT_skin")
    assert not any(
        node.type == "GROUP" and "Melanin" in node.inputs for node in head["Eyes"].active_material.node_tree.nodes
    )
    assert np.array_equal(shown_colour(bpy, select, material), plain)

    (sliders,) = (node for node in material.node_tree.nodes if "Melanin" in node.inputs)
    sliders.inputs["Melanin"].default_value, sliders.inputs["Blood"].default_value = 1.5, -0.7
    live = shown_colour(bpy, select, material)
    select(*head.values())
    assert bpy.ops.facemap.skin_edit() == {"FINISHED"}
    copy = bpy.data.objects["Head_skin"]
    assert not any("Melanin" in node.inputs for node in copy.active_material.node_tree.nodes)
    baked = to_linear(pixels(image_node(copy).image))
    assert np.abs(live - baked).mean() < 0.08 * np.abs(plain - baked).mean()

    select(*head.values())
    assert bpy.ops.facemap.skin_remove() == {"FINISHED"}
    assert (len(material.node_tree.nodes), len(bpy.data.images)) == (nodes, images + 1)
    assert np.array_equal(shown_colour(bpy, select, material), plain)


def test_one_slider_moves_every_skin_material(bpy, head, select):
    mesh = head["Head"].data
    mesh.materials.append(mesh.materials[0].copy())
    for face in sorted(mesh.polygons, key=lambda face: face.center.z)[:200]:
        face.material_index = len(mesh.materials) - 1
    assert bpy.ops.facemap.skin() == {"FINISHED"}
    first, second = (next(n for n in one.node_tree.nodes if "Melanin" in n.inputs) for one in mesh.materials)
    first.inputs["Melanin"].default_value = 1.5
    bpy.context.view_layer.update()
    assert second.inputs["Melanin"].default_value == 1.5
    assert bpy.ops.facemap.skin_remove() == {"FINISHED"}
    assert not mesh.materials[1].node_tree.animation_data.drivers


def test_photographs_and_maps(bpy, head, photo, refused, tmp_path):
    assert "photo" in refused(bpy.ops.facemap.skin_match)
    before = pixels(image_node(head["Head"]).image)
    assert bpy.ops.facemap.skin_maps() == {"FINISHED"}
    assert bpy.data.images["melanin.png"].size[0] == 256
    assert bpy.ops.facemap.skin_match(photo=photo) == {"FINISHED"}
    assert pixels(image_node(bpy.data.objects["Head_skin"]).image).mean() < 0.75 * before.mean()
    assert np.array_equal(pixels(image_node(head["Head"]).image), before)
    assert bpy.ops.facemap.skin_correct(photo=photo) == {"FINISHED"}
    assert len(bpy.data.objects["Face"].data.vertices) == 468
    assert bpy.ops.facemap.skin_audit(photos=photo, output=str(tmp_path)) == {"FINISHED"}
    assert (tmp_path / "audit.csv").is_file()
