import json
from dataclasses import replace

import numpy as np
import pytest

import facemap_core
from facemap_core import Model
from facemap_core.importance.chart import Chart
from facemap_core.importance.learned import SHIPPED, SaliencyModel
from facemap_core.importance.sites import SITES
from facemap_core.mesh.world import Surface
from facemap_core.pipelines.train import train
from facemap_core.sample.head import sample_head

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from facemap_core.importance import fitting, unet  # noqa: E402


def jods(worst):
    return {"ref": 0.0} | {site: -2.0 if site == worst else -0.5 for site in SITES}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Simulated scores: flaws show most where a head is bumpy, which is one's forehead and the other's jaw."""
    folder, rows = tmp_path_factory.mktemp("study"), ["condition,jod,scene"]
    head = sample_head(0, texture_size=256, rigged=False)
    face, (skin, eyes) = facemap_core.landmarks(head), head.meshes[:2]
    local = face.to_local(skin.points)
    local[:, 0] = np.abs(local[:, 0])
    for name, worst in (("ann", "forehead"), ("bo", "lower_jaw")):
        bumpy = np.linalg.norm(local - SITES[worst].place, axis=1, keepdims=True) < 0.3
        bumps = bumpy * np.random.default_rng(0).normal(0, 0.0015, local.shape)
        facemap_core.save(Model((replace(skin, points=skin.points + bumps), eyes)), folder / f"{name}.glb")
        rows += [f"{condition},{jod},{name.upper()}" for condition, jod in jods(worst).items()]
    (folder / "jod.csv").write_text("\n".join(rows))
    (folder / "anchors.json").write_text(json.dumps(face.document()))
    return folder


@pytest.fixture
def heads(study):
    return [study / "ann.glb", study / "bo.glb"]


def test_opencv_matches_torch(study, heads):
    face = facemap_core.landmarks(heads[0], anchors=study / "anchors.json")
    chart, model = Chart.of(Surface.of(facemap_core.load(heads[0])), face), SaliencyModel.read()
    ours, theirs = model.log_gains(chart), fitting.predict(unet.from_onnx(model.network), chart.features)
    assert ours.std() > 0.02
    assert np.abs(np.exp(ours) - np.exp(theirs)).max() < 1e-3


def test_each_term_of_the_loss_counts():
    one, level = torch.ones(1, 5, 8, 8), torch.zeros(1, 5, 8, 8)
    ramp = level + torch.linspace(-0.2, 0.2, 8)

    def fitted(log_gains):
        return fitting.loss(log_gains, one, log_gains.exp(), one).item()

    assert fitting.loss(level, one, 3 * one, one) == 4
    assert fitting.loss(level, one, 3 * one, level) == 0
    assert fitted(ramp) > fitted(ramp.transpose(2, 3)) > fitted(level) == 0


def test_training_on_crops_learns_and_reports_each_epoch():
    features, prior = np.ones((3, 512, 512), np.float32), np.ones((5, 256, 256), np.float16)
    example, gains = fitting.Example(features, prior, 2 * prior), []

    def note(network):
        gains.append(fitting.predict(network, features).mean())

    fitting.fit(fitting.fresh(0), [example] * 6, 2, on_crops=True, after_epoch=note)
    assert len(gains) == 2 and 0 < gains[0] < gains[1]
    assert features.all()  # stripping a texture leaves the example alone


def test_a_fine_tuned_model_learns_each_head_and_serves_other_tasks(cli, study, heads, tmp_path):
    anchors, output = study / "anchors.json", tmp_path / "mine.zip"
    options = "--anchors", anchors, anchors, "--folds", 0
    assert cli("train", *heads, "-o", output, "--scores", study / "jod.csv", *options).code == 0
    tuned = SaliencyModel.read(output)
    assert tuned.scores["overall"] == pytest.approx(dict.fromkeys(SITES, 0.5) | {"forehead": 1.25, "lower_jaw": 1.25})

    def contrast(model):
        """How much more the first head favours its forehead over its jaw than the second does."""
        ratios = []
        for head in heads:
            result = facemap_core.saliency(head, anchors=anchors, saliency_model=model)
            local = result.face.to_local(result.model.meshes[0].points)
            near = (np.linalg.norm(local - SITES[site].place, axis=1) < 0.2 for site in ("forehead", "lower_jaw"))
            ratios.append(np.divide(*(result.values[0][rows].mean() for rows in near)))
        return ratios[0] / ratios[1]

    assert contrast(output) > 1.1 * contrast(SaliencyModel(SaliencyModel.read().network, tuned.scores))

    def on_forehead(**options):
        (lod,) = facemap_core.decimate(heads[0], triangles=1500, anchors=anchors, **options)
        local = facemap_core.landmarks(heads[0], anchors=anchors).to_local(lod.model.meshes[0].points)
        return np.sum(np.linalg.norm(local - SITES["forehead"].place, axis=1) < 0.35)

    assert on_forehead(saliency_model=output) > on_forehead()


def test_a_left_out_head_is_scored_without_its_own_values(study, heads):
    scores, anchors = [jods("forehead"), jods("lower_jaw")], [study / "anchors.json"] * 2
    result = train(heads, scores=scores, anchors=anchors, from_scratch=True, epochs=1, folds=1)
    (scored,) = result.validation
    assert scored["interpolated"].plcc < 0.4  # the heads disagree; with its own values in the mean this is over 0.7
    assert scored["learned"].rmse == pytest.approx(scored["interpolated"].rmse, rel=0.1)
    assert not torch.equal(unet.from_onnx(result.saliency_model.network).head.weight, fitting.fresh(0).head.weight)


def test_bad_requests_are_refused(cli, study, heads, tmp_path, monkeypatch):
    scores, output = ("--scores", study / "jod.csv"), ("-o", tmp_path / "mine.zip")
    (tmp_path / "plain.csv").write_text("condition,jod\neye,-1\nforehead,0\n")
    assert cli("train", heads[0], *output, *scores).refused("two or more", "--scores")
    assert cli("train", *heads, *output).refused("2 heads and 0 --scores")
    assert cli("train", *heads, *output, *scores, "--anchors", "a.json").refused("1 --anchors")
    assert cli("train", *heads, *output, "--scores", tmp_path / "plain.csv").refused("plain.csv", "--group scene")
    assert cli("train", heads[0], "other.glb", *output, *scores).refused("jod.csv", "other has no scene")
    assert cli("train", *heads, *output, *scores, "--start", SHIPPED, "--from-scratch").refused("contradict")
    assert cli("train", *heads, "-o", SHIPPED, *scores).refused("never overwritten")
    assert cli("train", *heads, "-o", tmp_path / "mine.onnx", *scores).refused(".zip")
    monkeypatch.setattr("facemap_core.pipelines.train.find_spec", lambda name: None)
    assert cli("train", *heads, *output, *scores).refused("`train` extra")
    assert not (tmp_path / "mine.zip").exists()
