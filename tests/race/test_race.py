import json
from functools import partial

import numpy as np
import pytest

pytest.importorskip("flip_evaluator")
pytest.importorskip("matplotlib")

from benchmarks.race import peers, quality, speed
from benchmarks.race.__main__ import main
from benchmarks.race.entrants import COLLAPSE, ENTRANTS, OURS
from benchmarks.race.heads import merged, refined
from benchmarks.race.runs import Job, MissingPeerError, apart, skipping
from facemap_core import Model, save
from facemap_core.mesh.weld import unique_rows
from facemap_core.mesh.world import Surface
from facemap_core.sample.head import sample_head


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    file = tmp_path_factory.mktemp("race") / "head.glb"
    save(sample_head(0, texture_size=256), file)
    return Job(file, ("jawOpen",))


def open_edges(mesh):
    start, end = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    return int(np.sum(np.bincount(unique_rows(np.minimum(start, end), np.maximum(start, end))[1]) == 1))


def test_refining_opens_no_cracks(job):
    source = Model(job.model.meshes[:1])
    (fine,) = refined(source, 9 * source.triangle_count).meshes
    assert (fine.triangle_count, open_edges(fine)) == (9 * source.triangle_count, 3 * open_edges(source.meshes[0]))
    assert Surface.of(Model((fine,))).areas.sum() == pytest.approx(Surface.of(source).areas.sum(), rel=0.03)


def test_the_merged_head_moves_as_the_source_does(job):
    posed = [Surface.of(model, {"jawOpen": 1}) for model in (job.model, Model((merged(job.model, job.keys),)))]
    np.testing.assert_allclose(posed[0].points, posed[1].points, atol=1e-6)


@pytest.mark.parametrize("name", ["meshoptimizer", "gltfpack", "Blender", "MeshLab"])
def test_a_peer_keeps_materials_uvs_and_motion_through_the_harness(job, name):
    try:
        lod = apart(partial(ENTRANTS[name].cut, **ENTRANTS[name].settings[0]), Job(job.file, job.keys), 6000)
    except MissingPeerError as error:
        pytest.skip(str(error))

    def places(model):
        """The middle of what shows the eye's texels and of what has the lashes' material, and the chin's drop."""
        surface, moved = Surface.of(model), Surface.of(model, {"jawOpen": 1})
        lashes = np.array([material.alpha == "MASK" for material in surface.materials])[surface.face_materials]
        eyes = (surface.uvs[surface.corners] > 0.76).all(axis=(1, 2)) & ~lashes
        centres = surface.points[surface.triangles].mean(axis=1)
        middles = [np.average(centres[part], 0, surface.areas[part]) for part in (eyes, lashes)]
        return [*np.concatenate(middles), (surface.points - moved.points)[surface.triangles, 1].max()]

    assert 5800 < lod.triangle_count <= 6120
    assert places(lod) == pytest.approx(places(job.model), abs=0.003)


def test_worth_is_read_off_the_best_peer_that_met_the_budget():
    def run(budget, face, whole):
        return {"budget": budget, "triangles": budget, "face": face, "whole": whole}

    runs = {
        OURS: [run(1000, 0.1, 0.3), run(4000, 0.01, 0.05)],
        "a": [run(1000, 0.2, 0.4), run(4000, 0.09, 0.1)],
        "b": [run(1000, 0.3, 0.2), run(4000, 0.05, 0.2), {"budget": 1000, "triangles": 9000}],
    }
    assert quality.standing(runs) == [
        {"budget": 1000, "worth": 2.0, "rest": 1.5},
        {"budget": 4000, "worth": None, "rest": 0.5},
    ]


def test_a_missing_peer_is_skipped(job, monkeypatch):
    monkeypatch.setenv("GLTFPACK", "no-such-program")
    skipped = {}
    with skipping("gltfpack", skipped):
        peers.gltfpack(job, 1000, "")
    assert "npm install" in skipped["gltfpack"]


def test_the_command_scores_and_draws(job, tmp_path):
    outputs = ["--picture", str(tmp_path / "race.png"), "--results", str(tmp_path / "race.json")]
    main([str(job.file), "--only", OURS, "--budgets", "1000", "6000", *outputs])
    few, many = json.loads((tmp_path / "race.json").read_text())["heads"][0]["runs"][OURS]
    assert 0 < many["face"] < few["face"]
    assert (tmp_path / "race.png").read_bytes().startswith(b"\x89PNG")


def test_the_speed_race_cuts_to_one_percent(job):
    (run,) = speed.race(job.file, [100_000], [COLLAPSE], 1)["runs"][COLLAPSE]
    assert run["triangles"] == pytest.approx(0.01 * run["source"], rel=0.021)
