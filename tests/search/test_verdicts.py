"""A search can say how likely each result is, find nothing, and ask a judge."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from toys import Spotter, draw

from structscore import CaptionVerifier, CropSegmentScorer, GlobalScorer, ImageIndex, make_pairs
from structscore.cli import _inputs, main
from structscore.scoring._comparison import SegmentComparison

QUERIES = ["a cat", "a cat and no dog", "a hat"]


@pytest.fixture
def paths(tmp_path):
    things = [[("cat", 56, 56, 50), ("dog", 168, 168, radius)] for radius in (20, 40)]
    for number, discs in enumerate([*things, [("cat", 56, 56, 30)], [("dog", 99, 99, 50)]]):
        draw(*discs).save(tmp_path / f"{number}.png")
    return [str(path) for path in sorted(tmp_path.iterdir())]


@pytest.fixture
def index(paths, tiny_siglip, monkeypatch):
    # The general head's verdicts are not calibrated, which does not matter to the wiring.
    monkeypatch.setattr(SegmentComparison, "expect_verdicts", lambda self, advice: None)
    scorer = CropSegmentScorer(tiny_siglip, regions="patches")
    return ImageIndex(scorer, compress=False).fit(paths)


def verified(model, ids, query, **options):
    verifier = CaptionVerifier(model, regions="patches", **options)
    return verifier.predict_proba(make_pairs(ids, [query] * len(ids)))[:, 1]


def test_the_probabilities_are_the_verifiers(index, tiny_siglip):
    ids, _, chances = index.search(QUERIES, return_probability=True)
    for query, own_ids, own in zip(QUERIES, ids, chances, strict=True):
        assert_allclose(own, verified(tiny_siglip, own_ids, query), atol=2e-3)
    least = float(np.median(chances[0]))
    likely = ids[0][chances[0] >= least].tolist()
    for k in (1, 9):
        assert index.search(QUERIES[0], k, min_probability=least)[0].tolist() == likely[:k]
    assert index.search(QUERIES[0], min_probability=1)[0].tolist() == []


def test_a_judge_reorders_the_first_results(index, paths, tiny_siglip):
    def judge(image, questions):
        return [8.0 if np.asarray(image)[..., 1].max() == 0 else -8.0] * len(questions)

    ids, scores, chances = index.search("a cat", 3, judge=judge, return_probability=True)
    scorer = CropSegmentScorer(tiny_siglip, regions="patches", judge=judge)
    assert_allclose(scores, np.sort(scorer.similarity(paths, ["a cat"])[:, 0])[:0:-1], atol=2e-3)
    assert_allclose(chances, verified(tiny_siglip, ids, "a cat", judge=judge), atol=2e-3)
    draw().save(paths[0])
    with pytest.raises(ValueError, match=r"0\.png has none that is as it was indexed"):
        index.search("a cat", judge=judge)


def test_the_command_takes_the_options_of_a_served_judge(index, tmp_path, monkeypatch):
    asked = []

    def make(name, base_url, **options):
        return lambda image, questions: asked.append((name, base_url)) or [4.0] * len(questions)

    monkeypatch.setattr(_inputs, "Judge", make)
    index.save(folder := str(tmp_path / "index"))
    options = ["--index", folder, "--judge=mine", "--judge-url=http://judge.invalid"]
    assert main(["search", "a cat", *options]) == 0
    assert set(asked) == {("mine", "http://judge.invalid")}


def test_what_cannot_give_a_probability(index, paths):
    with pytest.raises(ValueError, match="min_probability must be"):
        index.search("a cat", min_probability=50)
    with pytest.raises(ValueError, match="GlobalScorer"):
        ImageIndex(GlobalScorer(Spotter())).fit(paths).search("a cat", min_probability=0.5)


def test_an_unmeasured_model_takes_a_judge_and_gives_no_probability(paths):
    index = ImageIndex(CropSegmentScorer(Spotter(), crop_sizes=[112])).fit(paths)
    assert index.search("a dog", 1, judge=lambda image, asked: [0] * len(asked))[0][0] == paths[3]
    with pytest.raises(NotFittedError, match=r"no weights for Spotter .*learn=True"):
        index.search("a dog", min_probability=0.5)


def test_the_command(index, tmp_path, capsys):
    index.save(folder := str(tmp_path / "index"))
    command = ["search", "a cat", "--index", folder, "--min-probability"]
    assert main([*command, "0", "--format", "json"]) == 0
    found = [row["probability"] for row in json.loads(capsys.readouterr().out)]
    assert_allclose(found, index.search("a cat", return_probability=True)[2], atol=1e-4)
    assert (main([*command, "1"]), "No image" in capsys.readouterr().out) == (0, True)
