import re
import sys

import numpy as np
import pytest

import facemap_core
from facemap_core.importance.sites import SITES, published_scores
from facemap_core.perception.site_scores import study_scores

study = facemap_core.study
JOD = {"poor": -1.5, "fair": -0.5, "good": 0.5, "best": 1.5}
HEADER = "observer,condition_A,condition_B,is_A_selected\n"


def table(tmp_path, text):
    (tmp_path / "in.csv").write_text(text, "utf-8")
    return tmp_path / "in.csv"


def test_three_choices_in_four_are_one_jod(tmp_path):
    jod = study.scale(table(tmp_path, HEADER + "o,a,b,1\n" * 300 + "o,b,a,1\n" * 100), reference="B").jod
    assert jod == pytest.approx({"a": 1, "b": 0}, abs=0.002)


def test_known_scores_come_back_inside_their_intervals(cli, simulated_trials, read_rows, tmp_path):
    assert cli("study", "scale", simulated_trials(JOD), "-o", tmp_path / "jod.csv").code == 0
    rows = read_rows(tmp_path / "jod.csv")
    assert list(rows[0]) == ["condition", "jod", "jod_low", "jod_high"]
    for row in rows:
        assert float(row["jod_low"]) - 0.05 < JOD[row["condition"]] < float(row["jod_high"]) + 0.05
        assert 0.05 < float(row["jod_high"]) - float(row["jod_low"]) < 0.4


def test_intervals_come_from_observers_not_from_trials(tmp_path):
    def width(observer_of):
        lines = "".join(f"{observer_of(row)},a,b,{row // 100 % 2}\n" for row in range(800))
        score = study.scale(table(tmp_path, HEADER + lines)).scores[0]
        return score.jod_high - score.jod_low

    assert width(lambda row: row // 100) > 5 * width(lambda row: "alone") > 0


def test_unanimous_pairs_give_finite_scores_in_order(tmp_path):
    scores = study.scale(table(tmp_path, HEADER + "".join(f"{o},a,b,1\n{o},b,c,1\n" for o in range(40)))).scores
    assert np.isfinite([score[1:4] for score in scores]).all()
    assert 10 > scores[0].jod > scores[1].jod + 2 > scores[2].jod + 4


def test_contrary_observers_are_reported_and_dropped_only_on_request(cli, simulated_trials):
    trials = simulated_trials(JOD, observers=14, contrary=(3, 8))
    kept, dropped = (
        cli("study", "scale", trials, "--bootstrap", 0, "--json", *more).json for more in ([], ["--drop=mad"])
    )
    assert set(kept["outliers"]["mad"]) == {"003", "008"} <= set(kept["outliers"]["pwcmp"])
    assert (kept["dropped"], kept["trials"], dropped["dropped"], dropped["trials"]) == ([], 2800, ["003", "008"], 2400)
    assert {s["condition"]: s["jod"] for s in dropped["scores"]} == pytest.approx(JOD, abs=0.15)


def test_groups_and_plots(cli, simulated_trials, read_rows, tmp_path):
    pytest.importorskip("matplotlib")
    trials = simulated_trials({"$\\bad{$": 0, "=b": 1}, each=30)
    arguments = "--group", "scene", "-o", tmp_path / "jod.csv", "--plot", tmp_path / "plot.svg"
    assert cli("study", "scale", trials, "--bootstrap", 20, *arguments).code == 0
    assert [(row["scene"], row["condition"]) for row in read_rows(tmp_path / "jod.csv")][1::2] == [
        ("scene0", "'=b"),
        ("scene1", "'=b"),
    ]
    assert "$\\bad{$" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("001", "Zoë").encode("cp1252"),
        lambda text: ("Pilot, March\n,,,,\n" + text.replace("\n", ",,\n\n")).encode(),
        lambda text: ("sep=;\n" + text.replace(",", "; ")).encode(),
        lambda text: text.replace(",1\n", ",TRUE\n").replace(",0\n", ",FALSE\n").encode(),
        lambda text: text.replace(",", ";").replace(";1\n", ";1,00\n").encode(),
        lambda text: (
            text.replace("condition_", "Condition ").replace("good", "GOOD", 9).replace("\n00", "\n", 9).encode()
        ),
        lambda text: text.replace("good", '" ""good"""').replace(",1\n", ",1E+00\n").encode(),
        lambda text: re.sub(r"good(.*\n.*)good(?=.*\n)", r"good\1ｇｏｏｄ.", text, count=9).encode(),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).encode(),
        lambda text: text.replace("\n002", "\n" + text.split("\n")[0] + "\n002", 1).encode(),
    ],
)
def test_files_as_spreadsheets_save_them_give_the_same_scores(simulated_trials, tmp_path, saved):
    plain = simulated_trials(JOD, observers=3, each=40)
    (tmp_path / "saved.csv").write_bytes(saved(plain.read_text()))
    first, second = (study.scale(path, bootstrap=0) for path in (plain, tmp_path / "saved.csv"))
    assert {name.lower(): jod for name, jod in second.jod.items()} == first.jod
    assert len(second.observers) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("observer,condition_A,condition_B\no,a,b\n", ["in.csv", "is_A_selected is missing"]),
        ("observer,condition_A,is_A_selected\no,a,1\n", ["in.csv", "condition_B is missing"]),
        ("observer,part_A,is_A_selected\no,a,1\n", ["in.csv", "part_B is missing"]),
        ("condition_A,condition_B,is_A_selected\na,b,1\n", ["observer is missing"]),
        (HEADER + "o,a,b,1\no,c,d,1\n", ["do not connect", "'a'", "'c'"]),
        (HEADER + "o,a,b,1\no,a,b,2\n", ["line 3", "'2'", "1 or 0"]),
        (HEADER + "o,a,b,1\no,a\n", ["line 3", "has no"]),
        (HEADER + "Doe, J,a,b,1\n", ["line 2", "more cells"]),
        (HEADER + "o,a,a,1\n", ["only 'a'"]),
        (HEADER + "".join(f"o,c{i},c{i + 1},1\n" for i in range(2001)), ["limit of 2,000"]),
        (HEADER, ["no rows"]),
        ("\n", ["no rows"]),
        ("", ["empty"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_bad_tables_get_one_line(cli, tmp_path, text, words):
    assert cli("study", "scale", table(tmp_path, text), "-o", tmp_path / "jod.csv").refused(*words)
    assert not (tmp_path / "jod.csv").exists()


def test_the_trials_are_never_overwritten(cli, simulated_trials):
    trials = simulated_trials(JOD, each=5)
    assert cli("study", "scale", trials, "-o", trials).refused("source file")
    assert cli("study", "scale", trials, trials).refused("twice")


def test_a_missing_extra_fails_only_where_it_is_used(cli, simulated_trials, monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels.regression.linear_model", None)
    trials = simulated_trials(JOD, each=10)
    assert cli("study", "scale", trials, "--bootstrap", 0).code == 0
    assert cli("study", "anova", trials).refused("statsmodels", "`study` extra")


def test_scores_become_the_map_of_their_kind(small_head, anchors, tmp_path):
    rows = "ref_ref,1\nsmooth_nose_tip,-1\nsmooth_inner_eye,0.8\njpeg_nose_tip,0.8\njpeg_inner_eye,-1\n"
    scores, points = table(tmp_path, "condition,jod\n" + rows), small_head.meshes[0].points
    nose = np.linalg.norm(points - anchors["nose_tip"], axis=1).argmin()
    at_nose = {
        kind: facemap_core.saliency(small_head, anchors=anchors, scores=scores, kind=kind).values[0][nose]
        for kind in ("geometry", "texture")
    }
    assert at_nose["geometry"] > 0.9 > 0.25 > at_nose["texture"]


def test_decimate_follows_the_scores(small_head, anchors):
    def on_the_forehead(forehead, lips):
        scores = {"ref": 0, "forehead": forehead, "lip_bottom": lips}
        (lod,) = facemap_core.decimate(small_head.meshes[0], triangles=2000, anchors=anchors, scores=scores)
        return (np.linalg.norm(lod.model.meshes[0].points - anchors["forehead"], axis=1) < 0.04).sum()

    assert on_the_forehead(-2, -0.1) > 1.3 * on_the_forehead(-0.1, -2)


def test_a_site_that_missed_the_strongest_level_is_not_favoured():
    scores = {"ref": 0, "eye_1": -1, "eye_6": -5, "forehead_1": -1}
    assert study_scores(scores, "overall") == pytest.approx({"eye": 3, "forehead": 3})


def test_scores_without_sites_are_refused(cli, small_head, tmp_path):
    facemap_core.save(small_head, tmp_path / "head.glb")
    arguments = "saliency", tmp_path / "head.glb", "-o", tmp_path / "map.ply", "--scores"
    assert cli(*arguments, table(tmp_path, "condition,jod\njpeg,1\nmip,0\n")).refused("in.csv", "--by part")
    assert cli(*arguments, table(tmp_path, "condition,jod\nref,0\neye,1\nforehead,2\n")).refused("below the reference")


@pytest.mark.parametrize(("by", "published"), [(["part"], "site"), (["distortion", "part"], "distortion")])
def test_the_real_trials_give_the_published_scores(shared, read_rows, by, published):
    scores = study.scale(sorted(shared.glob("study/head?_trials.csv")), by=by, bootstrap=100).scores
    theirs = {row["condition"]: row for row in read_rows(shared / f"study/published_by_{published}.csv")}
    assert {score.condition for score in scores} == set(theirs)
    jod, low, high = np.array([score[1:4] for score in scores]).T
    their_jod, their_low, their_high = np.array([list(theirs[s.condition].values())[2:] for s in scores], float).T
    assert np.corrcoef(jod, their_jod)[0, 1] >= 0.99
    assert 0.8 < np.median((high - low) / (their_high - their_low)) < 1.25


def test_the_published_table_gives_the_built_in_map(shared):
    for name, kind in (("site", "overall"), ("distortion", "geometry"), ("distortion", "texture")):
        scores = study_scores(shared / f"study/published_by_{name}.csv", kind)
        assert len(scores) == len(SITES)
        assert scores == pytest.approx(published_scores(kind), abs=0.01)


def test_the_two_outliers_of_pwcmp(cli, shared):
    found = cli("study", "scale", shared / "study/pwcmp_tone_mapping_trials.csv", "--bootstrap", 0, "--json").json
    assert found["outliers"] == {"mad": ["bab", "M02"], "pwcmp": ["bab", "M02"]}
