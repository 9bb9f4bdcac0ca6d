import numpy as np
import pytest
from scipy.special import ndtr

import facemap_core

pytest.importorskip("statsmodels")


def test_ratings_give_the_textbook_type_two_table(cli, tmp_path):
    import pandas as pd
    import statsmodels.api as sm

    random = np.random.default_rng(0)
    frame = pd.DataFrame({"level": random.choice(list("abc"), 90), "scene": random.choice(list("xy"), 90)})
    frame["rating"] = random.normal(50, 10, 90) + 8 * (frame.level == "a") * (frame.scene == "x")
    frame.to_csv(tmp_path / "ratings.csv", sep=";", decimal=",", index=False)
    ours = cli("study", "anova", tmp_path / "ratings.csv", "--interactions", "--json").json
    theirs = sm.stats.anova_lm(sm.formula.ols("rating ~ level * scene", frame).fit(), typ=2)
    assert [row["factor"] for row in ours] == ["level", "scene", "level:scene", "residual"]
    for name, column in {"df": "df", "sum_sq": "sum_sq", "F": "F", "p": "PR(>F)"}.items():
        assert [row[name] for row in ours[:3]] == pytest.approx(list(theirs[column][:3]))


def test_choices_show_the_factors_that_were_simulated(read_rows, tmp_path):
    """Level matters, observers differ in how keen they are, and neither the part nor the head does anything."""
    random, lines = np.random.default_rng(1), ["observer,scene,level_A,level_B,part_A,part_B,is_A_selected"]
    for trial in range(3000):
        observer, (a, b) = trial % 6, random.integers(1, 4, 2)
        chose_a = random.random() < ndtr((b - a) * (0.1 + 0.15 * observer))
        lines.append(f"{observer},h{random.integers(3)},{a},{b},p{random.integers(5)},p{random.integers(5)},{chose_a}")
    (tmp_path / "trials.csv").write_text("\n".join(lines))
    effects = facemap_core.study.anova(tmp_path / "trials.csv", tmp_path / "anova.csv")
    assert [(e.factor, e.df) for e in effects[:-1]] == [("level", 2), ("part", 4), ("scene", 2), ("observer", 5)]
    assert [effect.p < 1e-6 for effect in effects[:-1]] == [effect.p < 0.02 for effect in effects[:-1]]
    assert [float(row["p"]) < 1e-6 for row in read_rows(tmp_path / "anova.csv")[:-1]] == [True, False, False, True]


def test_what_cannot_be_analysed(cli, simulated_trials, tmp_path):
    trials = simulated_trials({"a": 0, "b": 1}, each=10)
    assert cli("study", "anova", trials, "--factors", "condition", "age").refused("trials.csv", "age is missing")
    assert cli("study", "anova", trials, "--factors", "observer").refused("_A and a _B")
    assert cli("study", "anova", trials, "--response", "scene").refused("line 2", "a number")
    (tmp_path / "same.csv").write_text("level,rating\n1,5\n2,5\n")
    assert cli("study", "anova", tmp_path / "same.csv").refused("no variance")


def test_the_real_study(shared):
    p = {effect.factor: effect.p for effect in facemap_core.study.anova(shared.glob("study/head?_trials.csv"))}
    assert max(p["level"], p["distortion"], p["part"]) < 1e-6 < 0.05 < p["scene"]
