"""``grade`` on verifiers whose errors are known, so that the right figures are too."""

import json
import pickle
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import logit
from scipy.stats import binomtest
from toys import PIXELS, BagOfWords, noise, scene

from structscore.cli import _inputs, main
from structscore.inspection import Grades, grade
from structscore.inspection._grade.rates import Calibration

IMAGES = [noise(seed, (8, 8)) for seed in range(4)]


class Told:
    """Reads its answer off the caption: the log odds, then claims such as ``object:dog=0.8``."""

    def check(self, X):
        rows = [
            (row, kind.partition(":")[0], word, None, None, float(chance), 0, 0, 1, 1)
            for row, text in enumerate(X["text"])
            for word in text.split()[1:]
            for kind, chance in [word.split("=")]
        ]
        columns = "row kind text start end probability left top right bottom"
        log_odds = np.array([float(text.split()[0]) for text in X["text"]])
        return log_odds, pd.DataFrame(rows, columns=columns.split()).astype({"probability": float})


def table_of(log_odds, **columns):
    """Return a system's rows, each with an id of its own."""
    texts = [f"{value:.6f}" for value in log_odds]
    return pd.DataFrame({"image": "x.png", "text": texts, "id": range(len(texts))} | columns)


def captioner(generator, share, n=300, gap=1.0, bias=0.0):
    """Return rows with a share of false ones, whose log odds are exact but for the bias."""
    is_true = generator.permutation(n) >= share * n
    log_odds = gap * generator.normal(np.where(is_true, gap, -gap) / 2) + bias
    return table_of(log_odds, truth=is_true)


def quick(table, **options):
    return grade(Told(), table, **{"pair_by": "id", "n_resamples": 200} | options)


@pytest.fixture(scope="module")
def small():
    rows = [
        ("terse", 0, 0.9, "object=0.9", "in"),
        ("terse", 1, 0.9, "object=0.9 object=0.9", "out"),
        ("<full>$x^$", 0, 0.8, "object=0.8 object=1 count=0.6 text=nan", "in"),
        ("<full>$x^$", 0, 0.4, "object=0.9 object=0.7 count=0.2", "in"),
        ("<full>$x^$", 1, 0.3, "object=0.5 object=0.6 count=0.1", "out"),
        ("<full>$x^$", 2, np.nan, "", "out"),
    ]
    rows = [(s, IMAGES[i].copy(), f"{logit(p)} {said}", tag, "mine") for s, i, p, said, tag in rows]
    columns = ["model", "image", "text", "tag", "probability"]
    return grade(Told(), pd.DataFrame(rows, list("uvwxyz"), columns), by="model")


def test_the_figures_of_a_table_small_enough_to_add_up(small):
    summary = small.summary
    assert (list(summary.index), small.pair_by) == (["terse", "<full>$x^$"], "image")
    expected = [[2, 0.9, 1, 0.9, 0.5, 0.9], [3, 0.5, 3, 1.8, 1, 0.55]]
    columns = ["n", "probability", "claims", "true_claims", "coverage", "best_of_n"]
    np.testing.assert_allclose(summary[columns], expected)
    terse = (0.9 + 2 / 3 + 2 / 3) / 3
    np.testing.assert_allclose(summary[["score", "precision"]], [[terse, 0.9], [0.6, 0.6]])
    assert summary[["false_rate", "false_low", "false_high"]].isna().all(axis=None)
    assert list(small.skills.index.get_level_values("kind")) == ["object", "object", "count"]
    np.testing.assert_allclose(small.skills[["n", "score"]], [[2, 0.9], [6, 0.75], [3, 0.3]])
    np.testing.assert_allclose(small.breakdown("tag")["score"], [terse, terse, 0.7, 0.4])
    assert (small.skills["high"] - small.skills["low"]).min() > 0.75
    assert list(small.best.index) == ["u", "v", "w", "y"]
    assert small.rows.loc["x", ["weakest", "input_probability"]].tolist() == ["count=0.2", "mine"]
    comparison = small.compare("terse", "<full>$x^$")
    assert (comparison["n"], comparison["clear"]) == (2, False)
    assert comparison["difference"] == pytest.approx(terse - (0.7 + 0.4) / 2)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(small)).summary, summary)


def test_the_page_says_that_the_first_says_little_and_keeps_names_as_text(small, tmp_path):
    page = small.to_html(tmp_path / "page.html", breakdown=["tag"], n_examples=2)
    assert page == (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "terse says little" in page and "Its coverage is 50%" in page
    assert "The data cannot tell terse from &lt;full&gt;" in page and "<full>" not in page
    assert "1 row(s) could not be read" in page
    assert re.findall(r"Row (\w)<", page) == ["u", "v", "y", "x"]
    assert page.count('src="data:image/') == page.count("src=") == 6
    ax = small.plot(ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[1].get_xdata(), [0.6, 0.75, 0.3])


def test_generators_are_paired_by_prompt():
    table = pd.DataFrame({"image": IMAGES, "text": ["1", "2", "2", "1"], "system": list("aabb")})
    assert grade(Told(), table).compare("a", "b")[["n", "difference"]].tolist() == [2, 0]
    one = grade(Told(), table.drop(columns="system"))
    assert (one.pair_by, len(one.best), list(one.summary.index)) == ("text", 2, ["all"])
    with pytest.raises(ValueError, match="no image in common"):
        grade(Told(), table, pair_by="image").compare("a", "b")


def test_repeating_an_image_does_not_narrow_the_interval():
    table = captioner(np.random.default_rng(0), 0.2, n=40)
    once, often = (quick(t).summary.iloc[0] for t in (table, pd.concat([table] * 10)))
    assert often[["low", "high"]].tolist() == pytest.approx(once[["low", "high"]].tolist())
    assert once["high"] - once["low"] == pytest.approx(0.15, abs=0.03)


def test_a_comparison_is_paired():
    base = np.random.default_rng(0).normal(0, 2, 60)
    tables = {"a": table_of(base + 0.05), "b": table_of(base)[10:], "c": table_of(base[::-1])}
    grades = quick(tables)
    better = grades.compare("a", "b")
    assert (better["n"], better["clear"], 0 < better["low"] < better["high"] < 0.02) == (50, 1, 1)
    assert grades.compare("b", "a")["verdict"].startswith("b scores lower than a")
    assert not grades.compare("a", "c")["clear"]


def test_the_verdict_agrees_with_the_interval_and_with_the_findings():
    generator = np.random.default_rng(0)
    grades = quick({gap: table_of(generator.normal(gap, 1, 30)) for gap in np.linspace(0, 2, 10)})
    found = pd.DataFrame(grades.compare(*pair) for pair in combinations(grades.summary.index, 2))
    assert found["clear"].tolist() == (found["low"] > 0).tolist()
    assert found["clear"].tolist() == (found["p_value"] < 0.05).tolist()
    assert 5 < found["clear"].sum() < 40
    assert set(grades.findings()) < set(found["verdict"])


@pytest.mark.parametrize("n_missing", [0, 2])
def test_captioners_that_share_many_captions_are_paired_by_image(n_missing):
    images = [noise(seed, (4, 4)) for seed in range(20)]
    errors = {"clean": 0, "twin": 4, "poor": 12, "poor twin": 12}
    tables = {}
    for shift, (name, n_errors) in enumerate(errors.items()):
        texts = [f"{-2 if i < n_errors else 2}.{i:02}" for i in range(20)]
        tables[name] = pd.DataFrame({"image": images, "text": texts})[shift * n_missing :][::-1]
    grades = grade(Told(), tables)
    assert grades.pair_by == "image"
    assert grades.compare("clean", "poor")["difference"] > 0.35


def test_generators_that_make_some_equal_images_are_paired_by_prompt():
    table = pd.DataFrame({"image": IMAGES[:3], "text": ["1", "2", "3"]})
    other = table.assign(image=[*IMAGES[:2], IMAGES[3]])
    assert grade(Told(), {"a": table, "b": other}).pair_by == "text"


def test_a_column_of_the_user_wins_over_one_of_the_same_name():
    grades = quick(table_of([0] * 8, claims=["few", "many"] * 4, unit=list("aaaabbbb")))
    assert list(grades.breakdown("claims").loc["all"].index) == ["few", "many"]
    assert re.findall("<h2>By (.*?)</h2>", grades.to_html(n_examples=0))[1:] == ["claims", "unit"]


def test_many_systems_are_compared_without_resampling_each_pair(monkeypatch):
    systems, ids = np.indices((1000, 10)).reshape(2, -1)
    grades = quick(table_of(np.random.default_rng(0).normal(size=10_000), system=systems, id=ids))
    monkeypatch.setattr(pd, "concat", None)
    monkeypatch.setattr(np.random, "RandomState", None)
    findings = grades.findings()
    assert len(findings) == 999 + 998 and all("cannot tell" in finding for finding in findings)


@pytest.mark.parametrize(("n_false", "n_labels", "n"), [(0, 50, 50), (5, 50, 60), (3, 10, 300)])
def test_the_false_rate_has_the_exact_binomial_interval(n_false, n_labels, n):
    labels = np.where(np.arange(n) < n_labels, np.arange(n) >= n_false, np.nan)
    tables = {"labelled": table_of([0] * n, label=labels), "other": table_of([0] * n)}
    grades = quick(tables, labels="label")
    rates = grades.summary[["false_rate", "false_low", "false_high"]]
    expected = [n_false / n_labels, *binomtest(n_false, n_labels).proportion_ci()]
    assert rates.loc["labelled"].tolist() == pytest.approx(expected)
    assert rates.loc["other"].isna().all() and "nan" not in repr(grades)


def said(generator, n_true, n_false=0):
    """Return 30 captions, whose claims get noisy probabilities: about 0.9 if true, 0.4 if false."""
    chances = np.c_[generator.beta(9, 1, (30, n_true)), generator.beta(2, 3, (30, n_false))]
    claims = [" ".join(f"object:{k}={p}" for k, p in enumerate(row)) for row in chances]
    texts = [f"{logit(row.prod())} {own}" for row, own in zip(chances, claims, strict=True)]
    return table_of([0] * 30).assign(text=texts)


def extended(table, more):
    return table.assign(text=table["text"] + " " + more["text"].str.partition(" ")[2])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_paired", [True, False])
def test_a_full_and_true_text_beats_brevity_repetition_and_padding(seed, is_paired):
    generator = np.random.default_rng(seed)
    full, person = said(generator, 12), table_of([0] * 30).assign(text="4 object:person=0.99")
    tables = {
        "full": full,
        "repeated": extended(full, full),
        "padded": extended(full, said(generator, 0, 3)),
        "half": said(generator, 6),
        "person": person,
        "loop": extended(extended(person, person), person),
        "person, padded": extended(person, said(generator, 0, 3)),
        "short and wrong": said(generator, 1, 1),
    }
    if not is_paired:
        tables = {
            name: table.assign(id=table["id"].astype(str) + name) for name, table in tables.items()
        }
    summary = quick(tables).summary
    score = summary["score"]
    assert score["full"] == score["repeated"] > score["padded"] > score["person"] == score["loop"]
    assert score["full"] > score["half"] > score["person"] > score["short and wrong"]
    assert score["person"] > score["person, padded"]
    assert summary.loc["person", "probability"] > summary.loc["full", "probability"]


def test_a_claim_is_repeated_whatever_its_case_or_article():
    class Repeats:
        def check(self, X):
            texts = ["a bus", "The  Bus", "bus", "a banana"]
            claims = {"row": 0, "kind": "object", "text": texts, "probability": [0.9, 0.8, 1, 0.2]}
            return np.zeros(1), pd.DataFrame(claims)

    summary = grade(Repeats(), table_of([0]), pair_by="id").summary
    assert summary[["claims", "precision"]].to_numpy().tolist() == [[2, 0.5]]


@pytest.mark.parametrize("pair_by", [None, "id"])
def test_the_score_of_an_image_generator_is_its_precision(pair_by):
    class ByBrightness:
        def check(self, X):
            pairs = enumerate(zip(X["image"], X["text"], strict=True))
            rows = [
                (i, "object", w, im.getpixel((0, 0)) / 100)
                for i, (im, t) in pairs
                for w in t.split()
            ]
            return np.zeros(len(X)), pd.DataFrame(
                rows, columns=["row", "kind", "text", "probability"]
            )

    prompts = pd.DataFrame({"text": ["cat", "red cat on mat"], "id": [0, 1]})
    levels = {"good": [80, 90], "poor": [20, 60]}
    tables = {
        name: prompts.assign(image=[Image.new("L", (4, 4), level) for level in own])
        for name, own in levels.items()
    }
    summary = grade(ByBrightness(), tables, pair_by=pair_by).summary
    np.testing.assert_allclose(summary[["score", "precision"]], [[0.85, 0.85], [0.4, 0.4]])


def test_grades_that_an_earlier_release_pickled_are_computed_again(small):
    columns = ["probability", "claims", "true_claims", "weakest", "system", "unit", "is_true"]
    old = Grades.__new__(Grades)
    vars(old).update({name: vars(small)[name] for name in ("rows", "claims", "pair_by", "_by")})
    vars(old).update(_labels=None, _resampling=(2000, 0), _calibration=Calibration(1, 0, 1))
    old._facts = small._checked[columns]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(old)).summary, small.summary)


def test_labels_are_never_read_backwards():
    table = captioner(np.random.default_rng(0), 0.25)
    table["said"] = table["truth"].map({True: "correct", False: "incorrect"})
    table["hallucinated"] = 1 - table["truth"]
    for column, true, cause in [("said", "correct", "holds"), ("hallucinated", 0, "run against")]:
        with pytest.raises(ValueError, match=f"{cause}.*pos_label"):
            quick(table, labels=column)
        assert quick(table, labels=column, pos_label=true).summary["false_rate"].item() == 0.25
    with pytest.raises(ValueError, match="and not 'right'"):
        quick(table, labels="said", pos_label="right")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"by": "model"}, "by must be one of the columns"),
        ({}, {"pos_label": "good"}, "pos_label needs labels"),
        ({"system": ["a", None]}, {}, "Row 1 has no 'system'"),
        ({"mark": ["good", "bad"], "text": "nan"}, {}, "No row of the table could be checked"),
    ],
)
def test_a_mistake_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        quick(table_of([0, 1]).assign(**change), **options)


def test_the_command_takes_each_folder_for_a_system(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_inputs, "make_encoder", lambda args: BagOfWords())
    things = [*PIXELS] * 2
    for system, said in (("good", things), ("poor", things[::-1])):
        Path(system).mkdir()
        for i, thing in enumerate(things):
            scene(thing, size=(32, 32 + i)).save(f"{system}/{i}.png")
        rows = [f"{i}.png,a {text},{i % 2},Be brief. {i % 3}" for i, text in enumerate(said)]
        Path(system, "out.csv").write_text("\n".join(["image,caption,tag,system", *rows]))
    args = ["grade", "poor/out.csv", "good/out.csv", "--fit=good/out.csv", "--breakdown", "tag"]
    assert main([*args, "--format=json", "--report=page.html", "--rows=rows.csv"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [(row["system"], row["n"]) for row in found["summary"]] == [("good", 8), ("poor", 8)]
    assert [row["n"] for row in found["tag"]] == [4] * 4
    assert any(re.match("good scores higher than poor.* 8 images", f) for f in found["findings"])
    means = pd.read_csv("rows.csv").groupby("system")["probability"].mean()
    assert means.tolist() == pytest.approx([row["probability"] for row in found["summary"]])
    assert "<h2>By tag</h2>" in Path("page.html").read_text(encoding="utf-8")
    assert (main(args), "good scores higher" in capsys.readouterr().out) == (0, True)
