import numpy as np
import pytest

from facemap_core.chromophores import networks
from facemap_core.chromophores.tone import GROUPS, delta_e, from_lab, group_of, ita, to_lab
from facemap_core.image.colour import to_linear
from training.chromophores.table import Table, drawn_levels
from training.chromophores.transport import specular, trace


def escaping(paths, upper, lower):
    return paths.escaping(np.array([upper]), np.array([lower])).item()


def test_transport_reproduces_the_slab():
    reflected, transmitted = trace(200_000, (1.8, 1.8), (0.4, 0.6), 0.75, 1.0, 0.2)
    assert escaping(reflected, 0.2, 0.2) == pytest.approx(0.09739, abs=0.002)
    assert escaping(transmitted, 0.2, 0.2) == pytest.approx(0.66096, abs=0.003)


def test_transport_reproduces_the_half_space():
    reflected, _ = trace(100_000, (0.9, 0.9), (1, np.inf), 0, 1.5, 0.1)
    assert escaping(reflected, 0.1, 0.1) + specular(1.5) == pytest.approx(0.2600, abs=0.003)


def test_the_shipped_reconnet_follows_a_fresh_table():
    levels = drawn_levels(500, np.random.default_rng(5))
    assert np.abs(Table.traced(20_000).spectra(levels) - networks.spectra(levels)).mean() < 0.003


def test_colour_formulas_agree_with_scikit_image():
    color = pytest.importorskip("skimage.color")
    srgb = np.random.default_rng(0).random((2, 2000, 3))
    lab = to_lab(to_linear(srgb))
    assert lab == pytest.approx(color.rgb2lab(srgb), abs=0.02)
    assert delta_e(*lab) == pytest.approx(color.deltaE_ciede2000(*lab), abs=1e-6)
    assert from_lab(lab) == pytest.approx(to_linear(srgb), abs=1e-5)


def test_the_round_trip_has_no_bias_in_any_group():
    random = np.random.default_rng(1)
    lightness = random.uniform(24, 76, 6000)
    lab = np.c_[lightness, random.uniform(10, 15, 6000), np.interp(lightness, (24, 50, 76), (11, 19, 15))]
    back = to_lab(networks.reconstruct(networks.predict(from_lab(lab))))
    groups = np.array([group_of(angle) for angle in ita(lab)])
    for group in GROUPS:
        assert abs((back - lab)[groups == group, 0].mean()) < 0.3
    assert np.median(delta_e(lab, back)) < 0.12


def test_darker_skin_has_more_melanin_and_redder_skin_more_blood():
    tones = networks.predict(from_lab(np.array([(72, 10, 15), (60, 12, 18), (46, 13, 19), (32, 11, 14.0)])))
    assert (np.diff(tones[:, networks.MELANIN]) > 0.03).all()
    pale, red = networks.predict(from_lab(np.array([(64, 10, 17), (60, 20, 16.0)])))
    assert red[networks.DERMAL] > pale[networks.DERMAL] + 0.05


def test_the_round_trip_of_a_real_albedo(shared):
    from benchmarks.skin.model import round_trip

    figures = round_trip(shared / "skin/albedo.jpg", shared / "skin/albedo_mask.jpg", step=12)
    assert figures["median"] <= 0.12
    assert figures["p95"] <= 0.4
    assert all(abs(figures[f"mean ΔL*, {group}"]) <= 0.3 for group in GROUPS)


def test_the_model_fits_measured_spectra(shared):
    from benchmarks.skin.model import spectrum_errors

    assert np.median(spectrum_errors(shared / "skin/nist_skin_reflectance.csv", networks.spectra)) <= 0.02
