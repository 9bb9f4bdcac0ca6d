from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("skimage")

from facemap_core.image.codec import EncodedImage, encode_picture
from training.identities import Identities
from training.labels import labelled, measure


def test_identities_differ_and_their_labels_follow_what_is_visible(tmp_path):
    np.savetxt(tmp_path / "asian-male-young.target.gz", [(point, 0, 0, 0.001) for point in range(0, 5000, 7)])
    (surface, face), (other, _), (again, _) = map(Identities(tmp_path).head, (3, 4, 3))
    image = surface.materials[0].colour_texture.image
    assert np.array_equal(surface.points, again.points)
    assert other.materials[0].colour_texture.image.data != image.data

    # With the detail wiped off one half of the face, blur has nothing to spoil there, but noise in the shape shows.
    pixels = image.pixels()
    pixels[:760, :512] = pixels[400, 512]
    wiped = EncodedImage("wiped.png", encode_picture(pixels))
    materials = tuple(m.with_textures(lambda texture: replace(texture, image=wiped)) for m in surface.materials)
    head = measure(replace(surface, materials=materials), face, 3)
    plain, detailed = sorted(
        (np.s_[125:160, 65:100], np.s_[125:160, -100:-65]),
        key=lambda cheek: head.features[1, ::2, ::2][cheek].astype(float).std(),
    )
    _, noise, _, _, blur = labelled(head, np.zeros(head.prior.shape, "f4")) / head.prior
    assert blur[detailed].mean() > 1.5 * blur[plain].mean()
    assert noise[plain].mean() > 0.8 * noise[detailed].mean()
    assert np.allclose(labelled(head, head.visibility.astype("f4") + 1), head.prior, rtol=2e-3)
