"""Deleting unsupported claims. In each text, guillemets mark the spans to cut."""

import json
import re

import pytest

from structscore.text import Segmenter
from structscore.text._api import cut, find_claims, repeated_span


def cut_marked(marked):
    marks = re.finditer("\u00ab.*?\u00bb", marked)
    spans = [(m.start() - 2 * i, m.end() - 2 * i - 2) for i, m in enumerate(marks)]
    return cut(re.sub("[\u00ab\u00bb]", "", marked), spans)


CASES = """
A «cup», a fork and an egg lie on a mat. => A fork and an egg lie on a mat.
There is a cup, a «fork», and an egg. => There is a cup and an egg.
It has a cup, a fork, a pen, and an «egg». => It has a cup, a fork, and a pen.
A table with a «cup» and a «fork». => A table.
A man in a «shirt» and overcoat. => A man in an overcoat.
A dog sits. A «cup» and a fork are on a mat. => A dog sits.
A dog sits. There are «cups» and a fork. => A dog sits.
A dog sits between a «cat» and a man. => A dog sits.
A «red» apple on an «old» plate. => An apple on a plate.
A «big», fluffy dog. => A fluffy dog.
A red, «white», and blue flag. => A red and blue flag.
The car is red and «shiny». => The car is red.
«Three» dogs run. => Dogs run.
A «red» car waits. A man washes the red car. => A car waits. A man washes the car.
A man in a red «hat» is riding a horse. => A man is riding a horse.
A man is sitting on a «bench». => A man is sitting.
A cat lies. A cup is placed on a «table». => A cat lies.
A bowl of «apples» on a table. => A bowl on a table.
A shop with a variety of «hats». => A shop.
A bowl filled with «soup» sits on a table. => A bowl sits on a table.
The vase, made of «glass», holds a tulip. => The vase holds a tulip.
A woman who holds a «cup» smiles. => A woman smiles.
A man is holding a «cup» and reading a book. => A man is reading a book.
A man sits on a bench and holds a «cup». => A man sits on a bench.
A dog «sitting» on a bench. => A dog on a bench.
A dog sleeps «on the left». => A dog sleeps.
Next to the «sofa», there is a lamp. => There is a lamp.
The room has furniture, including a «sofa». => The room has furniture.
A tree hangs over a bus, and a «tower» rises. => A tree hangs over a bus.
A «tower» rises, while a bus waits. => A bus waits.
A man walks near a «dog» that is chasing a ball. => A man walks.
A man stands by a «dog». The dog is brown. A bus waits. => A man stands. A bus waits.
A «dog» runs. It is brown. Additionally, a bus waits. => A bus waits.
A bus waits. Two «men» walk. One of them has a hat. They smile. => A bus waits.
A bus with a «stripe» waits. It is white. => A bus waits. It is white.
A street with no «cars» or buses. => A street with no buses.
A cat sleeps. There is no dog on the «sofa». => A cat sleeps.
A bus waits. Both the «laptop» and the lamp are on. => A bus waits.
Besides the «sofa», the room has a lamp. => The room has a lamp.
There is a «cup» on the left and a fork on the right. => There is a fork on the right.
Men walk along a «road», some of them with bags. => Men walk, some of them with bags.
A boy is riding a «bike» down a ramp. => A boy is riding down a ramp.
A bus waits. A boy is flying a «kite». => A bus waits.
A desk with a «laptop» on it. => A desk.
A bus waits. The «boat» is docked, waiting to be loaded. => A bus waits.
A bus waits. A «car» is parked, indicating that the street is public. => A bus waits.
A room has a «sofa» and chairs, one of which is red. => A room has chairs, one of which is red.
A bus waits. One man holds a «pen». The other man smiles. => A bus waits.
A room has chairs, one of which is near a «sofa». => A room has chairs.
Two men work, with one man using «scissors». => Two men work.
A woman «sitting» comfortably on a couch. => A woman on a couch.
A bus waits. There are two things: 1) a «cup». => A bus waits. There are two things.
There is a laptop on a «couch», which she might be using. => There is a laptop.
A bus waits. A woman is holding a «cake» on a plate. => A bus waits.
A man is riding a «horse» on a beach. => A man is on a beach.
There are two people, one by a door and another «person» on the right. => There are two people.
There are two men, one holding a «cup» and another waving. => There are two men.
A bus waits. Men stand around or near an «escalator» leading to a door. => A bus waits.
Food, including salad with «eggs», ham, and pie. => Food, including salad.
A bus waits. There are two «cups»; => A bus waits.
There is a beach with two «people» flying a kite. => There is a beach.
A man is in a room, enjoying a «meal» or waiting for a bus. => A man is in a room.
A man without a «hat». => A man.
A «no parking» sign near a bus. => A sign near a bus.
A bus near a «train or a plane». => A bus.
Fans watch, and some have brought «umbrellas». => Fans watch.
A bus waits. Two «horses» run along with them, helping to move the animal. => A bus waits.
A bus waits. Two «horses» trot, pulling a cart. => A bus waits.
Visitors are in the park, most of them holding «kites» too. => Visitors are in the park.
People sit in the park, each of them with a «kite». => People sit in the park.
People are in the park, some holding «kites». => People are in the park.
Men sit by a «cake». Overall, it seems to be a party. => Men sit. Overall, it seems to be a party.
Men sit by a «cake». It appears to be a gathering. => Men sit. It appears to be a gathering.
Men sit by a «cake». It looks like a celebration. => Men sit. It looks like a celebration.
Men sit by a «cake». It seems that they are friends. => Men sit. It seems that they are friends.
Men sit by a «cake». It is raining. => Men sit. It is raining.
Men sit by a «dog». It looks like a poodle. => Men sit.
Men sit by a «dog». It seems that it is asleep. => Men sit.
A girl sits. By her are a «cup» and two wine glasses. => A girl sits. By her are two wine glasses.
A girl sits. By her are a «cup», a fork and an egg. => A girl sits. By her are a fork and an egg.
A girl sits. In front of her is a «cup» and a fork. => A girl sits. In front of her is a fork.
A girl sits. In front of her are a «bottle» and a wine glass. => A girl sits.
A girl sits. In front of her are a bottle and a «fork». => A girl sits.
Men sit. On the table sit a «cup» and a fork. => Men sit.
There are many «bottles» around the room, as well as two bags. => There are two bags.
Men sit. There are many «bottles» around the room, as well as a backpack. => Men sit.
The room has many «bottles», as well as a backpack. => The room has a backpack.
Men sit. A «cup», as well as forks, is on the table. => Men sit.
There are men on the «path», and lights at the corner. => There are men, and lights at the corner.
A «dog» is on a sofa. => None
a fox, («giraffe»:1.2), forest --ar 2:3 => a fox, forest --ar 2:3
a fox, («red» hat:1.2) => a fox, (hat:1.2)
a fox, («giraffe»:-1.2) => a fox
a fox::2 «bus»::1 forest::3 => a fox::2 forest::3
a fox --no «trees» => a fox
## Things|- A cat|- A «dog»|- A bus => ## Things|- A cat|- A bus
USER: Any dog? ASSISTANT: A «dog» runs. A cat sits. => USER: Any dog? ASSISTANT: A cat sits.
Q: Is there a «dog»? A: yes|Q: Is there a cat? A: yes => Q: Is there a cat? A: yes
{"text": "A cat and a «dog».", "tags": ["dog", "cat"]} => {"text": "A cat.", "tags": ["cat"]}
{"a": "A «dog» runs.", "b": "A cat sleeps."} => {"a": "", "b": "A cat sleeps."}
{"a": "A «dog» runs."} => None
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_repairs(case):
    marked, expected = case.replace("|", "\n").split(" => ")
    assert str(cut_marked(marked)[0]) == expected


def test_the_removed_spans_index_the_text():
    text = "Caf\u00e9s.  An old man holds a cup. A dog runs."
    repaired, removed = cut(text, [(11, 14), (34, 37)])
    assert repaired == "Caf\u00e9s.  A man holds a cup."
    assert [text[start:end] for start, end in removed] == ["old", "A dog runs."]


def test_no_span_changes_nothing_and_a_wrong_one_is_refused():
    assert cut(" a dog ", []) == (" a dog ", [])
    with pytest.raises(ValueError, match=r"within the text 'a dog'; got \(2, 9\)"):
        cut("a dog", [(2, 9)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a bus behind a bus behind a bus behind a", "a bus"),
        ("A dog runs. It is wet. It is wet. It is wet. A ball.", "A dog runs. It is wet. A ball."),
    ],
)
def test_a_loop_is_cut_to_one_copy(text, expected):
    assert cut(text, [repeated_span(text)], ["repetition"])[0] == expected


def test_any_claim_can_be_cut_and_the_json_stays_valid():
    caption = 'Two men in red hats near a sign saying "Caf\u00e9".\nA dog, not a cat, on the left.'
    text = json.dumps({"caption": caption, "tags": ["a bench", "a tall tree"], "cars": 0})

    def claims(text):
        return find_claims(Segmenter().transform([text])[0].graph, text)

    things = {claim.text for claim in claims(text) if claim.kind in ("object", "absence")}
    for claim in claims(text):
        repaired, _ = cut(text, [claim.span], [claim.kind])
        assert list(json.loads(repaired)) == ["caption", "tags", "cars"]
        assert claim.text not in [each.text for each in claims(repaired)]
        assert {c.text for c in claims(repaired) if c.kind in ("object", "absence")} <= things


def test_a_run_on_sentence_loses_an_adjective_or_goes_whole():
    text = (
        "A bus waits. There is another red car located further away from where two men stand atop "
        "the trailer of a vehicle transporting equipment for workers nearby who may have been busy "
        "earlier during work elsewhere within view outside through the windows of a house."
    )
    assert cut_marked(text.replace("red", "\u00abred\u00bb"))[0] == text.replace("red ", "")
    assert cut_marked(text.replace("equipment", "\u00abequipment\u00bb"))[0] == "A bus waits."
