"""With ``keep_grammar``, an edit changes what a caption means, and leaves sound English."""

import pytest

from structscore import ContrastiveEditor


def fitted(code, text):
    return ContrastiveEditor.from_code(code, keep_grammar=True).fit([text])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("ADJ-A", "a black and white cat"),
        ("ADJ-SG-A", "a black & white cat"),
        ("ADJ-A", "a black dog and a white dog"),
        ("ADJ-A", "big or little dogs"),
        ("ADJ-CI", "a red, white and blue flag"),
        ("ADJ-CI", "a black-and-white cat"),
        ("ADJ-P", "a big red ball"),
        ("NOUN-A", "a man and a woman"),
        ("NOUN-P", "a dog and an owl"),
        ("VERB-A", "people are pushing and pulling"),
        ("ADP-SPATIAL", "a child jumps up and down"),
        ("ADJ-A", "a green shirt on a concrete wall"),
        ("ADJ-A", "a hot dog"),
        ("ADJ-B", "a polar bear eats french fries"),
        *(
            ("NUM-COUNT", text)
            for text in [
                "a one way sign",
                "route 66",
                "route 66 signs",
                "dogs walking one by one",
                "no one is there",
                "the one on the left",
                "a small one walks",
                "a formula one car",
                "each one of the dogs",
                "a two story house",
                "two piece swimsuits",
                "a 3 year old boy",
                "a player with the number 23",
                "player # 7 kicks balls",
                "a train at 5 o'clock",
                "a parade in 2010",
                "a bottle for $ 5",
            ]
        ),
        ("NUM-B", "dogs looking at one another"),
    ],
)
def test_no_change_is_better_than_a_false_one(code, text):
    editor = fitted(code, text)
    assert (editor.transform([text]), editor.count_changes([text]).item()) == ([text], 0)


@pytest.mark.parametrize(
    ("code", "text", "expected", "count"),
    [
        ("ADJ-A", "a wet black and white cat", "a dry black and white cat", 1),
        (
            "ADJ-SG-A",
            "a black and white cat on a wet road",
            "a black and white cat on a dry road",
            1,
        ),
        ("ADJ-A", "a black cat and a white dog", "a white cat and a black dog", 2),
        ("NOUN-A", "a tall man and a woman", "a tall woman and a man", 2),
        ("ADJ-A", "a male skier", "a female skier", 1),
        ("ADJ-A", "a female skier", "a male skier", 1),
        ("VERB-A", "a man is sitting", "a man is standing", 1),
        ("NOUN-HE", "a hot dog", "a sandwich", 1),
        ("NOUN-HE", "Two Teddy Bears", "Two Playthings", 1),
        ("NOUN-HE", "a guinea pig on a high chair", "a cavy on a chair", 2),
        ("NOUN-HE", "a teddy bear", "a plaything", 1),
        ("NOUN-HE", "a polar bear with a tennis ball", "a bear with a ball", 2),
        ("NOUN-HE", "an old man in a yellow jacket", "an old adult in a yellow coat", 2),
        ("NOUN-P", "a boy with an ice cream cone", "an ice cream cone with a boy", 2),
        ("NOUN-SG-B", "the fire hydrant is red", "the is red", 1),
    ],
)
def test_a_change_of_meaning(code, text, expected, count):
    editor = fitted(code, text)
    assert (editor.transform([text]), editor.count_changes([text]).item()) == ([expected], count)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("two dogs looking at one another", "five dogs looking at one another"),
        ("two dogs bark behind a fence", "five dogs bark behind a fence"),
        ("dogs, one of which is wet", "dogs, four of which are wet"),
        ("dogs play and one is wet", "dogs play and four are wet"),
        ("one person is waving", "four people are waving"),
        ("3 sheep on route 66", "6 sheep on route 66"),
        ("one of the dogs is asleep", "four of the dogs are asleep"),
        ("one of them has a ball and is wet", "four of them have a ball and are wet"),
        ("only one dog in a red hat was barking", "only four dogs in a red hat were barking"),
        ("there is one teddy bear", "there are four teddy bears"),
        ("a man with one dog is walking", "a man with four dogs is walking"),
        ("a man with one dog that is wet", "a man with four dogs that are wet"),
        ("one boy near a man who is tall is waving", "four boys near a man who is tall are waving"),
        ("one dog is running while a cat is asleep", "four dogs are running while a cat is asleep"),
        ("a cat is asleep and one dog is awake", "a cat is asleep and four dogs are awake"),
        ("one dog running and a cat is asleep", "four dogs running and a cat is asleep"),
    ],
)
def test_a_count_changes_with_the_words_that_agree(text, expected):
    editor = fitted("NUM-COUNT", text)
    assert (editor.transform([text]), editor.count_changes([text]).item()) == ([expected], 1)


def test_the_papers_edits_and_ones_own_do_none_of_this():
    texts = ["a black and white male skier with a teddy bear"]
    antonyms = ContrastiveEditor.from_code("ADJ-A").fit_transform(texts)
    assert antonyms == ["a white and black androgynous skier with a teddy bear"]
    own = ContrastiveEditor("noun", {"bear": "owl"}, keep_grammar=True).fit_transform(texts)
    assert own == ["a black and white male skier with a teddy owl"]
