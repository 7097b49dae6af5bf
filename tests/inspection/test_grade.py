"""``grade`` on verifiers whose errors are known, so that the right figures are too."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import logit
from sklearn.pipeline import make_pipeline
from toys import PIXELS, BagOfWords, noise, scene

from structscore import CaptionVerifier, Segmenter
from structscore.cli import _inputs, main
from structscore.inspection import grade
from structscore.inspection._grade.rates import UNMEASURED, calibration_of

IMAGES = [noise(seed, (8, 8)) for seed in range(4)]


class Told:
    """Reads its answer off the caption: the log odds, then claims such as ``count=0.8``."""

    def check(self, X):
        rows = [
            (row, kind, word, None, None, float(chance), 0, 0, 1, 1)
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
    columns = ["n", "score", "claims", "true_claims", "coverage", "best_of_n"]
    np.testing.assert_allclose(summary[columns], expected)
    assert list(small.skills.index.get_level_values("kind")) == ["object", "object", "count"]
    np.testing.assert_allclose(small.skills[["n", "score"]], [[3, 0.9], [6, 0.75], [3, 0.3]])
    np.testing.assert_allclose(small.breakdown("tag")["score"], [0.9, 0.9, 0.6, 0.3])
    assert (small.skills["high"] - small.skills["low"]).tolist() == [1, 1, 1]
    assert list(small.best.index) == ["u", "v", "w", "y"]
    assert small.rows.loc["x", ["weakest", "input_probability"]].tolist() == ["count=0.2", "mine"]
    comparison = small.compare("terse", "<full>$x^$")
    assert (comparison["n"], comparison["clear"]) == (2, False)
    assert comparison["difference"] == pytest.approx((0.3 + 0.6) / 2)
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
    np.testing.assert_allclose(ax.lines[1].get_xdata(), [0.5, 0.75, 0.3])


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
    assert once["high"] - once["low"] == pytest.approx(0.13, abs=0.03)


def test_a_comparison_is_paired():
    base = np.random.default_rng(0).normal(0, 2, 60)
    tables = {"a": table_of(base + 0.05), "b": table_of(base)[10:], "c": table_of(base[::-1])}
    grades = quick(tables)
    better = grades.compare("a", "b")
    assert (better["n"], better["clear"], 0 < better["low"] < better["high"] < 0.02) == (50, 1, 1)
    assert grades.compare("b", "a")["verdict"].startswith("b scores lower than a")
    assert not grades.compare("a", "c")["clear"]


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_the_false_rate_is_corrected_for_the_errors_of_the_verifier(share):
    table = captioner(np.random.default_rng(0), share, n=4000)
    grades = quick(table)
    assert (grades.rows["probability"] < 0.5).mean() > 0.28
    assert grades.summary["false_rate"].item() == pytest.approx(share, abs=0.04)


def test_only_a_sure_verifier_that_was_not_measured_gets_a_narrow_interval():
    generator = np.random.default_rng(0)
    grades = quick({"weak": captioner(generator, 0.2), "sure": captioner(generator, 0.2, gap=6)})
    widths = grades.summary["false_high"] - grades.summary["false_low"]
    assert widths["weak"] > 0.8 and widths["sure"] < 0.12


@pytest.mark.parametrize(("share", "bias"), [(0, -2), (0.25, -2), (0.25, 2)])
def test_labels_correct_a_biased_verifier(share, bias):
    generator = np.random.default_rng(0)
    tables = {draw: captioner(generator, share, bias=bias) for draw in range(40)}
    tables = {n: t.assign(label=t["truth"].where(t["id"] < 50)) for n, t in tables.items()}
    summary = quick(tables, labels="label", pos_label=True).summary
    assert (summary["false_rate"] - share).abs().mean() < 0.06
    assert ((summary["false_low"] <= share) & (share <= summary["false_high"])).mean() >= 0.85
    assert 0.02 < (summary["false_high"] - summary["false_low"]).mean() < 0.26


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
    with pytest.warns(UserWarning, match="takes 30 labels"):
        quick(table[:10], labels="truth")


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


def test_the_measured_errors_are_used_only_for_the_verifier_that_made_them():
    measured = calibration_of(CaptionVerifier())
    assert measured.spread < UNMEASURED.spread
    assert calibration_of(make_pipeline(Segmenter(), CaptionVerifier(n_jobs=2))) == measured
    fitted = CaptionVerifier()
    fitted.coef_ = np.ones((1, 9))
    for other in (CaptionVerifier("another/model"), CaptionVerifier(regions="exact"), fitted):
        assert calibration_of(other) is UNMEASURED


def test_the_command_takes_each_folder_for_a_system(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_inputs, "make_encoder", lambda args: BagOfWords())
    things = [*PIXELS] * 2
    for system, said in (("good", things), ("poor", things[::-1])):
        Path(system).mkdir()
        for i, thing in enumerate(things):
            scene(thing, size=(32, 32 + i)).save(f"{system}/{i}.png")
        rows = [f"{i}.png,a {text},{i % 2}" for i, text in enumerate(said)]
        Path(system, "out.csv").write_text("\n".join(["image,caption,tag", *rows]))
    args = ["grade", "poor/out.csv", "good/out.csv", "--fit=good/out.csv", "--breakdown", "tag"]
    assert main([*args, "--format=json", "--report=page.html", "--rows=rows.csv"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [(row["system"], row["n"]) for row in found["summary"]] == [("good", 8), ("poor", 8)]
    assert [row["n"] for row in found["tag"]] == [4] * 4
    assert any(re.match("good scores higher than poor.* 8 images", f) for f in found["findings"])
    means = pd.read_csv("rows.csv").groupby("system")["probability"].mean()
    assert means.tolist() == pytest.approx([row["score"] for row in found["summary"]])
    assert "<h2>By tag</h2>" in Path("page.html").read_text(encoding="utf-8")
    assert (main(args), "good scores higher" in capsys.readouterr().out) == (0, True)
