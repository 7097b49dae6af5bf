"""The distances against their references, and the matchings against brute force."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from structscore import ContrastiveEditor
from structscore.edits._matching import assign, colour_distances, named_colours, path_similarities
from structscore.edits._wordnet import base_forms, first_sense
from structscore.text._resources import load_wordnet

WORDS = {
    "noun": "dog dogs person paris einstein water idea entity t-shirt basenji pavement men cup",
    "verb": "run running jog sit be stare wear catch splash think travel whisper amble",
    "adj": "red wet dry big large wooden older young",
}


def nltk_similarity(first, second, pos):
    one, other = (load_wordnet().synsets(word, pos)[0] for word in (first, second))
    return one.path_similarity(other)


@pytest.mark.parametrize("pos", WORDS)
def test_path_similarity_is_nltks(pos):
    lemmas = sorted(load_wordnet().all_lemma_names(pos[0]))
    words = WORDS[pos].split() + np.random.default_rng(0).choice(lemmas, 25).tolist()
    senses = [first_sense(word, pos) for word in words]
    expected = [[first.path_similarity(second) for second in senses[3:]] for first in senses]
    assert_array_equal(path_similarities(words, words[3:], pos), expected)


@pytest.mark.parametrize(
    ("word", "pos", "base"),
    [
        ("men", "noun", "man"),
        ("legs", "noun", "leg"),
        ("boss", "noun", "boss"),
        ("glasses", "noun", "glasses"),
        ("riding", "verb", "ride"),
        ("staring", "verb", "stare"),
        ("swinging", "verb", "swing"),
        ("outer", "adj", "outer"),
    ],
)
def test_base_forms(word, pos, base):
    assert base_forms(word, pos)[0] == base


def test_colours_have_their_published_cielab_coordinates():
    colours = named_colours()
    assert_allclose(colours["red"], [53.24, 80.09, 67.20], atol=0.01)
    assert_allclose(colours["blue"], [32.30, 79.19, -107.86], atol=0.01)
    distances = colour_distances(["black", "gray"], ["white", "grey"])
    assert_allclose(distances, [[100, 53.585], [46.415, 0]], atol=0.001)


@pytest.mark.parametrize("seed", range(30))
def test_assign_finds_the_lightest_of_the_largest_matchings(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(-4, 5, size=(4, rng.integers(4, 7))).astype(float)
    weights[rng.random(weights.shape) < seed / 30] = np.inf

    def cost(pairs):
        edges = [weights[pair] for pair in pairs if np.isfinite(weights[pair])]
        return -len(edges), sum(edges)

    orders = itertools.permutations(range(weights.shape[1]), 4)
    assert cost(assign(weights)) == min(cost(enumerate(order)) for order in orders)


@pytest.mark.parametrize(
    ("code", "frame", "words"),
    [
        ("NOUN-E", "the {} is here", "dog cat idea river table girl"),
        ("VERB-E", "they want to {} it", "eat throw carry whisper see build"),
        ("ADJ-E", "a {} dog", "wet young big happy"),
        ("ADJ-CI", "a {} dog", "red blue white black green yellow"),
    ],
)
def test_graph_edits_are_the_optimum(code, frame, words):
    words = words.split()
    mapping = ContrastiveEditor.from_code(code).fit(map(frame.format, words)).substitutions_
    words = sorted(mapping)
    if code == "ADJ-CI":
        weights = -colour_distances(words, words)
    else:
        weights = np.array([[nltk_similarity(a, b, code[0].lower()) for b in words] for a in words])
    np.fill_diagonal(weights, np.inf)
    rows = range(len(words))
    best = min(weights[rows, order].sum() for order in itertools.permutations(rows))
    assert sorted(mapping.values()) == words
    assert weights[rows, [words.index(mapping[w]) for w in words]].sum() == pytest.approx(best)


def test_color_all_is_the_optimum_over_every_named_colour():
    editor = ContrastiveEditor("adj", "color_all").fit(["a yellow cat and a green dog"])
    names = list(named_colours())
    green, yellow = colour_distances(["green", "yellow"], names)
    totals = green[:, None] + yellow
    np.fill_diagonal(totals, 0)
    chosen = tuple(names.index(editor.substitutions_[word]) for word in ("green", "yellow"))
    assert totals[chosen] == totals.max()


def test_no_word_becomes_a_form_of_itself():
    editor = ContrastiveEditor("noun", "external")
    assert editor.fit(["a dog", "two dogs"]).substitutions_ == {}
    mapping = editor.fit(["a man", "two men", "a cat"]).substitutions_
    assert mapping["man"] == mapping["men"] == "cat"
    greys = ContrastiveEditor("adj", "color_in").fit(["a gray cat and a grey dog"])
    assert greys.substitutions_ == {}


def test_verbs_are_matched_within_their_tag():
    texts = ["a dog is running", "a man is eating", "a girl sits", "a boy jumps"]
    assert ContrastiveEditor.from_code("VERB-E-comb").fit(texts).substitutions_ == {
        ("running", "VBG"): "eating",
        ("eating", "VBG"): "running",
        ("sits", "VBZ"): "jumps",
        ("jumps", "VBZ"): "sits",
    }


def test_an_unseen_word_takes_the_most_distant_candidate():
    editor = ContrastiveEditor("noun", "external").fit(["a dog and an idea"])
    before = dict(editor.substitutions_)
    assert editor.transform(["the wolf has a theory"]) == ["the idea has a dog"]
    assert editor.substitutions_ == before == {"dog": "idea", "idea": "dog"}
    colours = ContrastiveEditor("adj", "color_in").fit(["a black and white dog"])
    assert colours.transform(["a navy hat", "a yellow-haired boy"]) == [
        "a white hat",
        "a black-haired boy",
    ]


def test_ties_break_alike_in_every_process_and_row_order():
    texts = [f"a {word} dog" for word in ("wet", "big", "old", "happy")]
    mapping = {"big": "old", "happy": "wet", "old": "happy", "wet": "big"}
    for rows in (texts, texts[::-1]):
        assert ContrastiveEditor("adj", "external").fit(rows).substitutions_ == mapping
    permuted = ContrastiveEditor("adj", "permute").fit_transform(["a big wet old red happy dog"])
    assert permuted == ["a happy old big wet red dog"]
