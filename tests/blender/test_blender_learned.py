import numpy as np

import facemap_core
from blender_addon.bridge.attributes import read_attribute
from blender_addon.bridge.character import Character
from facemap_core.importance.learned import SHIPPED


def test_the_learned_map_is_the_cores(bpy, head, refused, tmp_path):
    model = Character(sorted(head.values(), key=lambda obj: obj.name)).model
    number = sorted(head).index("Head")
    plain, learned = (facemap_core.saliency(model, saliency_map=name).values[number] for name in (None, "learned"))
    assert np.abs(plain - learned).max() > 0.02
    for choice in ({"saliency_map": "learned"}, {"saliency_model": str(SHIPPED)}):
        assert bpy.ops.facemap.saliency(size=16, **choice) == {"FINISHED"}
        assert np.allclose(read_attribute(head["Head"].data, "saliency")[:, 0], learned, atol=1e-4)
    assert "lost.zip" in refused(bpy.ops.facemap.saliency, saliency_model=str(tmp_path / "lost.zip"))
