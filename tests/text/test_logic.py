"""What is asserted, guessed, mentioned, offered as a choice or excluded, with either parser."""

import json

import pytest

from structscore.text import LLMParser, Segmenter
from structscore.text._api import affirmed, find_claims
from structscore.text._llm.cache import Answer


def read(caption, **params):
    return Segmenter(**params).transform([caption])[0].graph


def claims(caption, *kinds, **params):
    found = find_claims(read(caption, **params), caption)
    return [claim for claim in found if claim.kind in kinds or not kinds]


def things(caption):
    return "|".join(claim.text for claim in claims(caption, "object", "absence"))


@pytest.mark.parametrize(
    "caption",
    [
        "Ein roter Bus steht an der Haltestelle",
        "Um gato no sof\u00e1",
        "Uma pizza no prato",
        "Um hotel no mar",
        "Un chat sur un lit",
        "Een man met een hond in het park",
        "\u732b\u304c\u30bd\u30d5\u30a1\u306b\u3044\u308b",
        "No caption provided",
        "No alt text",
        "No image was attached to your message.",
        "Error: the server returned an invalid response",
        "404 page not found",
        '{"error": {"message": "Invalid API key"}}',
        "I'm sorry, but I can't help with identifying people in images.",
        "I cannot see any image. Please upload a photo of the dog.",
        "asdf qwer zxcv",
    ],
)
def test_what_is_no_english_description_makes_no_claim_and_stays_whole(caption):
    assert claims(caption) == []
    assert affirmed(caption, read(caption)) == caption


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("I can't say who this is. A man wears a suit.", "man|suit"),
        ("The image shows a laptop with an error on its screen.", "laptop|screen"),
        ("a Shiba Inu on a sofa", "shiba inu|sofa"),
        ("no people", "no people"),
        # Comparisons, guesses, aims and wishes
        ("A dog shaped like a pizza.", "dog"),
        ("The motorcycle looks like a wasp.", "motorcycle"),
        ("The hat resembles a pineapple.", "hat"),
        ("The dog is likely watching for birds.", "dog"),
        ("The cat is perhaps asleep on the sofa.", "cat|sofa"),
        ("a rack to park bicycles", "rack"),
        ("The child wants an ice cream.", "child"),
        ("A girl who wishes she had a pony.", "girl"),
        ("The animal appears to be a fox.", "animal"),
        ("a trash can next to a stove", "trash can|stove"),
        ("a soda can is on the table", "soda can|table"),
        ("an orange sitting on a plate", "orange|plate"),
        ("dirty white toilet next to sink", "toilet|sink"),
        ("cement steps leading up to building", "steps|building"),
        ("A boat can be seen near a pier.", "boat|pier"),
        # Words that name nothing
        ("In addition, a bench is located nearby.", "bench"),
        ("The moss adds character to the wall.", "moss|wall"),
        ("A blanket of snow covers the roof.", "snow|roof"),
        ("The photographer framed a barn.", "barn"),
        ("The driver is hidden from view.", ""),
        ("A man throws a ball to an unseen player.", "man|ball"),
        ("The poster advertises a circus.", "poster"),
        # Names of several words, and words that are tagged wrongly
        ("The fluorescent orange umbrella is above the workers.", "umbrella|workers"),
        ("a long sleeve plaid shirt", "shirt"),
        ("Two girls wading through hip deep mud.", "girls|mud"),
        ("a polka dot red dress", "dress"),
        ("a girl eats an ice cream cone", "girl|ice cream cone"),
        ("The dog has his mouth wide open while trying to catch something.", "dog|mouth"),
        ("A woman leans over to a man who has a tattoo.", "woman|man|tattoo"),
        ("A man with no shirt holding a baby aloft.", "man|no shirt|baby"),
        ("a baby asleep and a dog", "baby|dog"),
        ("two women are talking while they cook in a kitchen", "women|kitchen"),
        ("People hover under an umbrella while they silently text.", "people|umbrella"),
        ("3 men in blue try to prevent it.", "men"),
        ("The person to his left waves an arm.", "person|arm"),
        ("a dog with its mouth open ready to catch a ball", "dog|mouth"),
        ("a possibly red car on a street", "car|street"),
        # Where a denial ends
        ("Without a helmet, a man rides a bike.", "no helmet|man|bike"),
        ("With no helmet, a man rides a bike.", "no helmet|man|bike"),
        ("a boy without a shirt and a girl", "boy|no shirt|girl"),
        ("a man not wearing a hat and two women", "man|no hat|women"),
        ("a man without a hat walking and a red car", "man|no hat|car"),
        ("a man without a hat and a scarf", "man|no hat|no scarf"),
        ("a street without cars and people", "street|no cars|no people"),
        ("a dog neither near trees nor near cars", "dog"),
        ("a dog not near the trees", "dog|trees"),
        ("a dog near no trees", "dog|no trees"),
        ("a dog not with a cat", "dog|no cat"),
        # Markup
        ("**Vehicles:** None", "no vehicles"),
        ("Vehicles: None\nAnimals: a dog\nBoats: none", "no vehicles|dog|no boats"),
        ("## Animals\n1. A dog\n2. A red ball\n\n### Plants\n- grass", "dog|ball|grass"),
        ("<think>maybe a fox? no...</think> A cat on a sofa.", "cat|sofa"),
        ("maybe a fox</think>A cat.", "cat"),
        # Habits of captioners and shops
        ("Arafed man in a t - shirt", "man|t-shirt"),
        ("Harlow Dark Olive Boot Cut Trouser", "trouser"),
        ("Kensington Cherry Red Kitten Heel Pumps", "pumps"),
        ("Levi's Men's 501 Original Fit Jeans", "jeans"),
        ("A man in a blue striped tie walks down the street", "man|tie|street"),
        ("A huge, swirling whirlpool", "whirlpool"),
        ("a Golden Retriever", "retriever"),
        ("A German Shepherd and a Labrador", "german shepherd|labrador"),
        ("Camel Wool Blend Trench Coat", "trench coat"),
        ("Salmon Pink Silk Scarf", "scarf"),
        ("Wine Red Bell Sleeve Top", "top"),
        ("black dog red hat", "dog|hat"),
        ('Here is a caption for the image: "A dog on a beach."', "dog|beach"),
        ("On the other hand, the cat sleeps.", "cat"),
        # Alternatives
        ("a train or a plane", "train or plane"),
        ("either a cat, a dog, or a bird", "cat or dog or bird"),
        ("a train or maybe a tram at a station", "train or tram|station"),
        ("a cat and/or a dog", "cat or dog"),
        ("a man on a horse or a woman on a bike", ""),
        ("a dog on a sofa or a bed", "dog|sofa or bed"),
        ("a street with no cars or buses", "street|no cars|no buses"),
        # Exclusions
        ("animals other than dogs", "animals|no dogs"),
        ("food besides pizza", "food|no pizza"),
        ("pizza-free food", "no pizza|food"),
        ("gluten-free bread", "bread"),
        ('food -"cheese pizza"', "food|no cheese pizza"),
        ("food !pizza", "food|no pizza"),
        ("non-dog animals", "no dog|animals"),
        ("anything but dogs", "no dogs"),
        ("a cup rather than a bowl", "cup|no bowl"),
        ("no animals other than a dog", "dog"),
        ("Besides the sofa, the room has a lamp.", "sofa|room|lamp"),
    ],
)
def test_things(caption, expected):
    assert things(caption) == expected


@pytest.mark.parametrize(
    ("caption", "kind", "expected"),
    [
        ("In addition, a bench is located nearby.", "attribute", []),
        ("Arafed man in a t - shirt", "attribute", []),
        ("Harlow Dark Olive Boot Cut Trouser", "attribute", ["dark olive trouser"]),
        ("The car is probably red.", "attribute", []),
        ("a man using a laptop", "attribute", []),
        ("two other men", "count", ["two men"]),
        ("a cup, and a spoon to the left of it", "position", ["spoon to the left of cup"]),
        ("a plate, with a fork to its right", "position", ["fork to the right of plate"]),
        ("The horse is either brown or gray.", "attribute", ["brown or gray horse"]),
        (
            "A bag lies on a rug, and a clock is on a wall.",
            "relation",
            ["bag lies on rug", "clock on wall"],
        ),
        ("A cup on a mat, and a book is on a chair", "relation", ["cup on mat", "book on chair"]),
        ("On the table, a cat sleeps.", "relation", ["cat on table"]),
        ("Six well dressed men jumping into the air.", "count", ["six men"]),
        ("a possibly red car on a street", "attribute", []),
        ("a long sleeve plaid shirt", "attribute", ["long sleeve shirt", "plaid shirt"]),
        ("a bigger cup than a bowl", "attribute", ["cup bigger than bowl"]),
        ("a woman looking to the left", "position", []),
        ("a man holding an umbrella", "relation", ["man holding umbrella"]),
        ("a man possibly holding the umbrella", "relation", []),
    ],
)
def test_other_claims(caption, kind, expected):
    assert [claim.text for claim in claims(caption, kind)] == expected


@pytest.mark.parametrize(
    ("caption", "relations", "rest"),
    [
        ("a dog not near trees", ["dog not near trees"], "a dog"),
        ("a dog not near any trees", ["dog not near trees"], "a dog"),
        ("a dog nowhere near trees", ["dog nowhere near trees"], "a dog"),
        ("The dog isn't next to a cat.", ["dog isn't next to cat"], "The dog."),
        ("a dog not beside a car", ["dog not beside car"], "a dog"),
        ("a dog not standing by a car", ["dog not standing by car"], "a dog"),
        ("a dog not among cows", ["dog not among cows"], "a dog"),
        ("a dog not near trees or cars", ["dog not near trees", "dog not near cars"], "a dog"),
        ("a dog not near a jar of honey", ["dog not near jar"], "a dog"),
    ],
)
def test_a_denied_nearness_neither_denies_nor_claims_its_landmark(caption, relations, rest):
    assert things(caption) == "dog"
    found = claims(caption, "relation")
    assert [(claim.text, claim.denied) for claim in found] == [(each, True) for each in relations]
    assert affirmed(caption, read(caption)) == rest


def test_any_alternative_will_do():
    def options(claim):
        each = (claim.checks, *claim.alternatives)
        return [[check.word or check.thing.name for check in checks] for checks in each]

    [either] = claims("a red car or a truck")
    assert options(either) == [["car", "red"], ["truck"]]
    [colour] = claims("a black or white horse", "attribute")
    assert options(colour) == [["black"], ["white"]]


@pytest.mark.parametrize(
    ("caption", "thing", "writing"),
    [
        ("a no parking sign", "sign", "no parking"),
        ('a "No Swearing" sign', "sign", "No Swearing"),
        ('a sign that says "Hot Dogs"', "sign", "Hot Dogs"),
        ("a shirt with the word LOVE on it", "shirt", "LOVE"),
        ('The words "Happy Birthday" are written on the cake.', "cake", "Happy Birthday"),
    ],
)
def test_writing_is_claimed_as_text_and_names_no_thing(caption, thing, writing):
    [[check]] = (claim.checks for claim in claims(caption, "text"))
    assert (check.thing.name, check.word, things(caption)) == (thing, writing, thing)
    assert affirmed(caption, read(caption)) == caption


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("animals other than dogs", "animals"),
        ("kitchen items other than knives", "kitchen items"),
        ('food -"cheese pizza"', "food"),
        ("pizza-free food", "food"),
        ("food (not pizza)", "food"),
        ("<think>a fox?</think> A cat.", "A cat."),
        ("Vehicles: None\nAnimals: a dog", "a dog"),
    ],
)
def test_the_whole_caption_loses_its_exclusions_and_markup(caption, expected):
    assert affirmed(caption, read(caption)) == expected


@pytest.mark.parametrize(
    ("caption", "objects", "relations"),
    [
        ("a train or a plane", ["train", "plane"], []),
        ("a dog shaped like a pizza", ["dog", "pizza"], [[0, "shaped like", 1]]),
        ("dogs next to a man in rome", ["dogs", "man", "rome"], [[0, "next to", 1], [1, "in", 2]]),
        ("a car that is not red", [("car", "red")], []),
        ("food besides pizza", ["food", "pizza"], [[0, "besides", 1]]),
        ("a no parking sign", ["parking sign"], []),
        ("<think>a fox?</think> a black or white horse", [("horse", "black", "white")], []),
    ],
)
def test_a_language_models_graph_makes_the_same_claims(monkeypatch, caption, objects, relations):
    rows = [(each,) if isinstance(each, str) else each for each in objects]
    items = [{"id": i, "name": name, "attributes": rest} for i, (name, *rest) in enumerate(rows)]
    answer = Answer(json.dumps({"objects": items, "relations": relations}))
    monkeypatch.setattr(LLMParser, "_answers", lambda self, keys: dict.fromkeys(keys, answer))
    parser = LLMParser("stub", base_url="http://localhost/v1")
    assert claims(caption, parser=parser) == claims(caption) != []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "A white bus with a red stripe stands on a street. It has large windows, a door, a "
            "mirror and a black wheel. Passengers sit inside. A tree hangs over the bus, and a "
            "tall building rises behind it.",
            [],
        ),
        ("A tree is near a bus. Two men stand behind it.", []),
        ("A dog is near a table with a lamp above it.", []),
        ("A table with a cup and a lamp above it.", ["cup above table", "lamp above table"]),
        ("A bus waits, and a building rises behind it.", ["building rises behind bus"]),
        ("A bus waits. Two men stand behind it.", ["men stand behind bus"]),
    ],
)
def test_a_position_is_claimed_of_a_pronoun_only_if_it_can_mean_one_thing(text, expected):
    claims = find_claims(Segmenter().transform([text])[0].graph, text)
    assert [claim.text for claim in claims if claim.kind == "position"] == expected
