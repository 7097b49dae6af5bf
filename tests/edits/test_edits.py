"""What each edit writes."""

import itertools

import pytest

from structscore import ContrastiveEditor

BOY = (
    "the boy in the blue shirt is swinging a baseball bat towards a ball as the boy in the red "
    "helmet waits to catch him out"
)
GIRL = "a little girl in a pink dress going into a wooden cabin"
BEACH = "several young people sitting on a rail above a crowded beach"
DOGS = "two dogs on pavement moving toward each other"
MAN = "the man with pierced ears is wearing glasses and an orange hat"


def edit(code, text, **params):
    return ContrastiveEditor.from_code(code, **params).fit_transform([text])[0]


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("ADP-B", BOY, BOY.replace(" in ", " ").replace(" towards", "").replace(" as", "")),
        ("ADP-SG-B", BOY, BOY.replace(" in ", " ", 1)),
        ("ADJ-S", GIRL, "a big girl in a pink dress going into a wooden cabin"),
        ("ADJ-B", GIRL, "a girl in a dress going into a cabin"),
        ("ADJ-SG-B", GIRL, "a girl in a pink dress going into a wooden cabin"),
        ("ADJ-A", BEACH, "several old people sitting on a rail above a uncrowded beach"),
        ("ADJ-SG-A", BEACH, "several old people sitting on a rail above a crowded beach"),
        ("NOUN-HE", DOGS, "two canine on paved surface moving toward each other"),
        ("NOUN-HO", DOGS, "two basenji on curbside moving toward each other"),
        ("NOUN-B", DOGS, "two on moving toward each other"),
        ("NOUN-B-sing", DOGS, "two dogs on moving toward each other"),
        ("NOUN-P", MAN, "the hat with pierced glasses is wearing ears and an orange man"),
        ("NOUN-SPS", MAN, "the ears with pierced man is wearing hat and an orange glasses"),
    ],
)
def test_the_papers_examples(code, text, expected):
    assert edit(code, text) == expected


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("ADJ-SG-A", "a wooden box and a wet dog", "a wooden box and a dry dog"),
        ("ADJ-CI", "a man in black sees a white dog", "a man in white sees a black dog"),
        ("ADJ-B", "a girl in orange eats an orange", "a girl in eats an orange"),
        ("VERB-B", "a man has a ball and has fallen", "a man a ball and has"),
        ("VERB-A", "a man is pushing a cart", "a man is pull a cart"),
        ("NOUN-E-sing", "two dogs with a cat in a car", "two dogs with a car in a cat"),
        ("NUM-COUNT", "two dogs, 12 cats and many birds", "five dogs, 15 cats and few birds"),
        ("NUM-SG-COUNT", "twenty dogs and two cats", "four dogs and two cats"),
        ("ADP-SPATIAL", "a cat to the left of a dog", "a cat to the right of a dog"),
        ("ADP-SPATIAL", "a lamp above a box behind me", "a lamp below a box in front of me"),
        (
            "ADP-SPATIAL",
            "a girl in a pink top on top of it",
            "a girl in a pink top on bottom of it",
        ),
        ("ADP-SPATIAL", "she left a bag right next to him", "she left a bag right next to him"),
    ],
)
def test_other_examples(code, text, expected):
    assert edit(code, text) == expected


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("ADJ-A", "  Young men,\ta WET  dog!\n", "  Old men,\ta DRY  dog!\n"),
        ("ADJ-A", "İpek's cafe\u0301 \U0001f415 is a wet place", None),
        ("ADJ-B", "Young men with a big wet dog.", "men with a dog."),
        ("ADJ-B", "The dog is wet.", "The dog is."),
        ("ADJ-B", 'A (wet dog) and a  "big cat"', 'A (dog) and a  "cat"'),
        ("NOUN-B", "a dog, a cat", "a, a"),
        ("NOUN-B", "dogs", ""),
    ],
)
def test_the_rest_stays_as_typed(code, text, expected):
    assert edit(code, text) == (text.replace("wet", "dry") if expected is None else expected)


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("NOUN-HE", DOGS, "two canines on paved surface moving toward each other"),
        ("NOUN-HE", "A man sees two lakes", "An adult sees two bodies of water"),
        ("NOUN-SPS", "a child with two owls", "an owl with two children"),
        ("NOUN-RP", "a dog with two dogs", "a dog with two dogs"),
        ("VERB-A", "a man is pushing a cart", "a man is pulling a cart"),
        ("VERB-HE", "a dog runs", "a dog travels rapidly"),
        ("VERB-A", "she won the race", "she lost the race"),
        ("ADJ-A", "an old man and a taller boy", "a young man and a shorter boy"),
        ("ADJ-B", "an old dog and a big red apple", "a dog and an apple"),
        ("ADJ-A", "a apple and a wet dog", "a apple and a dry dog"),
        ("NUM-COUNT", "one small child is running", "four small children are running"),
        ("NUM-COUNT", "one dog jumps over a few logs", "four dogs jump over many logs"),
    ],
)
def test_keep_grammar(code, text, expected):
    assert edit(code, text, keep_grammar=True) == expected


@pytest.mark.parametrize(
    "phrase", ["an hour", "a uniform", "an umbrella", "a ewe", "an x-ray", "an uncle", "a house"]
)
def test_articles_follow_the_sound(phrase):
    editor = ContrastiveEditor("noun", {"dog": phrase.split()[1]}, keep_grammar=True)
    assert editor.fit_transform(["a dog", "an dog"]) == [phrase, phrase]


@pytest.mark.parametrize(
    "words", ["big wet", "big big wet", "red red big big wet", "red red red big", "big big"]
)
@pytest.mark.parametrize("seed", range(4))
def test_a_permutation_moves_as_many_words_as_can_move(words, seed):
    words = words.split()
    result = edit("ADJ-P", f"a {' '.join(words)} dog", random_state=seed).split()[1:-1]

    def moved(order):
        return sum(a != b for a, b in zip(words, order, strict=True))

    assert sorted(result) == sorted(words)
    assert moved(result) == max(map(moved, itertools.permutations(words)))


@pytest.mark.parametrize("code", ["ADP-E", "NOUN-RP"])
def test_random_edits_depend_on_the_seed_and_the_caption_alone(code):
    texts = [BOY, GIRL, BEACH, DOGS, MAN]
    editor = ContrastiveEditor.from_code(code).fit(texts)
    edited = editor.transform(texts)
    assert [editor.transform([text])[0] for text in texts] == edited
    assert ContrastiveEditor.from_code(code).fit_transform(texts[::-1]) == edited[::-1]
    assert ContrastiveEditor.from_code(code, random_state=1).fit_transform(texts) != edited


def test_an_adposition_becomes_another_of_the_vocabulary():
    editor = ContrastiveEditor("adp", "external").fit(["a dog runs toward a cat in a box"])
    texts = ["a dog runs towards a cat in a box"]
    assert editor.transform(texts) == ["a dog runs in a cat toward a box"]


def test_a_dict_is_an_edit():
    editor = ContrastiveEditor("noun", {"Dog": "wolf", "hat": "", "cat": None})
    assert editor.fit_transform(["A Dog, a hat and a cat"]) == ["A Wolf, a and a cat"]
    assert (editor.code, editor.substitutions_) == ("NOUN-custom", {"dog": "wolf", "hat": ""})


def test_a_function_is_an_edit():
    def animals(word):
        return "mouse" if word.startswith(("dog", "cat")) else word

    editor = ContrastiveEditor("noun", animals, scope="single", keep_grammar=True).fit(["a man"])
    assert editor.transform(["a man with two dogs and a cat"]) == ["a man with two mice and a cat"]
    assert editor.code == "NOUN-SG-animals+grammar"


@pytest.mark.parametrize("code", ["NOUN-E", "NOUN-E-comb", "NOUN-RP", "NOUN-HO"])
def test_a_stray_letter_is_never_a_replacement(code):
    texts = ["A dog in a t shirt .", "The boy s ball is on the grass .", "A letter on a wall ."]
    replacements = ContrastiveEditor.from_code(code).fit(texts).trace(texts)["replacement"]
    assert len(replacements) >= 4 and replacements.str.len().min() > 1
