"""Chat turns, questions, JSON, prompt syntax, credits and loops."""

import json

import pytest

from structscore.text import Segmenter
from structscore.text._api import affirmed, affirmed_sentences, find_claims, repeated_span
from structscore.text._markup import without_markup

ANSWER = "A black motorcycle."
WRAPPED = [
    f"user\nIs there a bus or a dog in this photo?\nassistant\n{ANSWER}",
    f"USER: <image>\nWhat is next to the giraffe? ASSISTANT: {ANSWER}",
    f"<|im_start|>system\nBe a guide.<|im_end|>\n<|im_start|>user\nDescribe the dog<|im_end|>\n"
    f"<|im_start|>assistant\n{ANSWER}<|im_end|>",
    f"<start_of_turn>user\nDescribe the dog<end_of_turn>\n<start_of_turn>model\n{ANSWER}",
    f"USER: Describe the dog ASSISTANT: {ANSWER} USER: Any cats?",
    f"[INST] Is there a dog? [/INST] {ANSWER}",
    f"### Human: Describe the dog.\n### Assistant: {ANSWER}",
    f"{ANSWER} Do you want to know about the engine?",
    '{"subject": "A black motorcycle", "dog": false, "animals": []}',
    "{'subject': 'A black motorcycle', 'absent': ['a dog'], 'bus': 'no', 'people': None}",
    f'```json\n{{"file": "dog.jpg", "scene": {{"caption": "{ANSWER}", "dogs": 0}}}}\n```',
    '{"dog": null, "caption": "A black motorcycle',
    json.dumps([{"role": "user", "content": "A dog"}, {"role": "assistant", "content": ANSWER}]),
    "A black motorcycle, (giraffe:0)",
    "A black motorcycle, by Thomas Cole and John Constable",
    "A black motorcycle by Thomas Cole",
    "A black motorcycle, artstation, octane --ar 2:3",
    "A black motorcycle - Wikimedia Commons",
    "A black motorcycle (Reuters/Ann Lee)",
]


def read(text):
    [segments] = Segmenter().transform([text])
    claims = find_claims(segments.graph, text)
    return segments, [claim for claim in claims if claim.checks[0].type != "one_or_many"]


@pytest.mark.parametrize("text", WRAPPED)
def test_only_what_is_asserted_is_read(text):
    segments, claims = read(text)
    assert len(without_markup(text)) == len(text)
    assert [text[slice(*claim.span)] for claim in claims] == ["black", "motorcycle"]
    assert list(segments) == ["black motorcycle", text]
    said = [
        affirmed(text, segments.graph),
        *(s.affirmed for s in affirmed_sentences(text, segments.graph, claims)),
    ]
    assert [each.rstrip(".") for each in said] == ["A black motorcycle"] * 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Question: is there a motorcycle in the picture? Answer: no", "no motorcycle"),
        ("Question: is there a motorcycle in the picture? Answer: yes", "motorcycle"),
        ("Q: is there a bus A: no\nQ: Do you see a dog? A: Yes.", "no bus|dog"),
        ("Is there a dog? No, there is a cat.", "no dog|cat"),
        ("Does the image contain a red bus? No.", "no red bus"),
        ("USER: In this photo, is there a dog? ASSISTANT: No", "no dog"),
        ("Is this a giraffe? No.", "no giraffe"),
        ("Is the motorcycle red? No.", "motorcycle|motorcycle not red"),
        ("Is the motorcycle red? Yes.", "motorcycle|red motorcycle"),
        ("Is the man wearing a hat? No", "man|no hat"),
        ("Q: What color is the motorcycle? A: black", "motorcycle|black motorcycle"),
        ("How many dogs are there? 3", "3 dogs|dogs"),
        ("Is there a dog?", ""),
        ("Yes, there is a dog.", "dog"),
        ('A sign that says "Are you lost?"', 'sign|sign says "Are you lost?"'),
        (
            '{"objects": [{"name": "horse", "color": "brown"}, {"name": "hat"}]}',
            "horse|brown horse|hat",
        ),
        ('["a caf\\u00e9", "a dog"]', "caf\u00e9|dog"),
        ("a motorcycle, (giraffe:-1.2)", "motorcycle|no giraffe"),
        ("a motorcycle, (red giraffe, bus:-1), road", "motorcycle|no red giraffe|no bus|road"),
        ("a motorcycle::2 bus::-1", "motorcycle|no bus"),
        ("a hat on a giraffe BREAK outdoors", "hat|hat on giraffe|giraffe"),
        ("A statue of Peter Fox", "statue"),
        ("a picture by some bushes", "picture|picture by bushes|bushes"),
        ("John Constable near a dog", "dog"),
        ("A dog by the river", "dog|dog by river|river"),
    ],
)
def test_claims(text, expected):
    assert "|".join(claim.text for claim in read(text)[1]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a motorcycle, (giraffe:-1.2), (blurry:-1)", "a motorcycle"),
        ("a motorcycle::2 bus::-1", "a motorcycle"),
        ("Question: is there a motorcycle? Answer: no", "a photo"),
        ("Is the motorcycle red? No.", "the motorcycle."),
    ],
)
def test_what_is_denied_is_not_affirmed(text, expected):
    assert affirmed(text, read(text)[0].graph) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a bus behind a bus behind a bus behind a", "a bus behind a bus behind a"),
        ("A dog runs. It is wet. It is wet. It is wet. A ball.", "It is wet. It is wet"),
        ("a cat cat cat cat cat cat", "cat cat cat cat cat"),
        ("a very very very big dog", None),
        ("a man in a black suit and a man in a black suit", None),
        ("A cup is on the table. A fork is on the table. A knife is on the table.", None),
        ('[{"name": "cat", "seen": true}, {"name": "dog", "seen": true}]', None),
        ("", None),
    ],
)
def test_loops(text, expected):
    span = repeated_span(text)
    assert (span and text[slice(*span)]) == expected


def test_a_loop_with_small_changes():
    text = " ".join(f"There is a cup on the left side of the table {i}." for i in range(6))
    assert repeated_span(text) == (text.index("There", 1), text.rindex(" 5"))
