"""Rebuild the table of word classes that the English rules read, from WordNet 3.0.

Usage: python tools/word_classes.py

The table ships with the package, so that segmenting neither fetches nor loads WordNet. It starts
with WordNet's licence, and then has one line for each class: its name and its words.
"""

from __future__ import annotations

import gzip
import re
from collections import Counter, defaultdict
from functools import cache
from typing import Any

from structscore.text._english.vocabulary import TABLE
from structscore.text._resources import load_wordnet

# A sense can be seen if it is in one of these files of WordNet, or under one of these synsets.
SEEN_FILES = "animal artifact body food object person plant shape substance"
SEEN_ROOTS = """animal.n.01 atmospheric_phenomenon.n.01 biome.n.01 brightness.n.01 crowd.n.01
    family.n.01 fire.n.03 food.n.01 geographical_area.n.01 habitat.n.01 marking.n.02 organism.n.01
    people.n.01 person.n.01 procession.n.02 sign.n.02 sport.n.01 symbol.n.01 team.n.01 text.n.01
    traffic.n.01 vegetation.n.01 visual_signal.n.01 wave.n.01 animal_group.n.01 article.n.02
    writing.n.04 ad.n.01 municipality.n.01 rubbish.n.01 plant.n.02 couple.n.02 audience.n.01
    dirtiness.n.01 shadow.n.01 shade.n.01 word.n.01 facial_expression.n.01 athletic_game.n.01
    opening.n.01 body_of_water.n.01 menu.n.01 document.n.01 currency.n.01 blemish.n.01
    cloud.n.01 light.n.01 haystack.n.01 reference_point.n.01 drop.n.02 peak.n.04 page.n.01
    current.n.02 explosion.n.01"""
WORN = {"clothing.n.01", "footwear.n.02", "jewelry.n.01"}
MADE = {"artifact", "body", "food"}
# An adjective cannot be seen if its commonest sense is in the same cluster as one of these words'.
OPINIONS = """abstract accurate active actual affordable agreeable amazing appealing appropriate
    attractive authentic bad beautiful best boring busy calm careful certain cheap comfortable
    common complex convenient curious dangerous delicious different difficult distinct dramatic
    durable easy effective efficient elegant emotional energetic excellent exciting expensive
    extraordinary familiar famous fashionable favorite fine formal friendly funny general gentle
    good graceful harmonious healthy ideal important impressive intelligent intense interesting
    inviting joyful lively lonely loud lovely luxurious magical main mysterious natural nice normal
    obvious ordinary original other overall own particular patient peaceful perfect playful pleasant
    popular possible powerful practical professional proud quiet random rare real realistic relaxed
    reliable rich romantic safe same serious similar simple special strange stylish successful
    superior tasty traditional typical ugly unique unusual useful valuable various visible"""
# WordNet's counts come from written prose. These lists say how common nouns are used of pictures,
# where that differs. They are model-labelled.
NO_THING = """addition backup basic caption central colors description dominant emphasis essence
    extra feature finish fraction general glimpse good hint hue individuality lower main majority
    mixture most option overall point process proximity reminder rest self sense sliver standard
    straight testament total touch upper variable well whole"""
VAGUE = """accent accessory act action additive address adornment advertising agent alcohol
    amenity angle antique approach architecture article aspect assembly asset attire base beacon
    being belonging bend blur border bound boundary break brief brightness brilliance bystander
    capture caretaker centerpiece centrepiece chamber character charm check chemical classic
    client combine commodity companion component constituent consumer content contour contract
    corner counterpart cover craftsman creation creature cuisine curve cut decor deed delight
    design destination detail diet dimension display division document dose draft draw drop earth
    edge elite emblem enthusiast entrance essential etcetera exit expanse exterior facility
    faculty fall feast finishing fit fixture flair flank flare focal fold folk footing form
    formation formulation fragment frame front frontier furnishing gap gateway gaze gem
    generation gleam glow goods gradient grain guardian guest guide habitat half haven haze heart
    hero highlight hold host household housing hub icon import indicator ingredient inhabitant
    innovation interface interior invitation jewel joint land landmark layer layout leader
    license line link load loading local location look lover luxury major margin marvel master
    masterpiece match material matrix medium member merchandise milestone mine minor mirage mix
    model monochrome motif mount native necessity neighbor neighbour niche notation oasis
    observer onlooker opening opposite ordinary organism original outline output outskirts owner
    paradise part participant particle passage passer passerby pastel perimeter periphery permit
    personnel piece plain plot pop population portion position predator prey product protagonist
    public quadrant quarter quiet radiance range reach refuge region release relic remains
    remnant report representation resident resolution retreat roll round sanctuary scatter scheme
    section sector segment sentinel set setup shade shape sheen shelter shimmer shine sight
    silhouette site solid solution soul source space sparkle species spectacle spirit splendor
    sport spot spread staple statement still stranger stretch stroke structure stuff supernatural
    supply surface surround sustenance swirl symbol symbolism symmetry system tableau talent
    target term terrain texture tint title token trace tract transit transport transportation
    treasure treat turn unit universe user vantage verge vicinity viewer vignette visitor vista
    visual walk warmth wash waste witness wonder word work workplace workspace world writing
    zone"""
THINGS = """album arena avenue award band bank battery beam bloom board book branch bundle cable
    campfire carton chain chart cheque church cinema circus cityscape clinic coastline column coral
    court crest desktop diamond diary dollar donkey drain escalator figure figurine fire flock
    folder ghost graffiti grave gymnasium harbor harbour horizon icing intersection jungle kale
    kitty label landscape lift magazine mansion market marketplace meter microwave newspaper
    notebook outfit pack package passport path pendant perfume pharmacy pillar playground post
    puzzle racket reflection remote ring rust scar seat sign skeleton skyline snowflake sphere
    splash spotlight square stage stain stand stew sunrise sunset swing table tap tapestry tattoo
    television tug tv van village watercraft waterfront whistle wrench yard yarn"""
BEINGS = "human husky newborn teen"
LABELS = {
    word: name
    for name, listed in (
        ("idea", NO_THING),
        ("either", VAGUE),
        ("thing", THINGS),
        ("being", BEINGS),
    )
    for word in listed.split()
}


def noun_class(wordnet: Any, word: str) -> str:
    """Class a noun by the share of its use, over its senses, that names something one can see."""
    if LABELS.get(word, "either") != "either":
        return LABELS[word]
    senses = wordnet.lemmas(word, "n")
    weights = [(sense.count() + 1) / rank for rank, sense in enumerate(senses, 1)]
    common = [
        (sense.synset(), weight)
        for sense, weight in zip(senses, weights, strict=True)
        if not sense.synset().instance_hypernyms()
    ]
    files = {synset.lexname().removeprefix("noun.") for synset, _ in common}
    if not common or (senses[0].synset() != common[0][0] and files.isdisjoint(MADE | {"object"})):
        return "name"
    total = sum(weight for _, weight in common)
    seen = sum(weight for synset, weight in common if is_seen(synset)) / total
    if seen < 0.1:
        return "idea" if files.isdisjoint(MADE) else "seldom"
    describing = sum(sense.count() for pos in "ar" for sense in wordnet.lemmas(word, pos))
    if word in LABELS or seen < 0.4 or describing > 2 + 3 * sum(sense.count() for sense in senses):
        return "either"
    living = not {"animal.n.01", "person.n.01"}.isdisjoint(ancestors(common[0][0]))
    return "being" if living and files.isdisjoint(MADE) else "thing"


def is_common(wordnet: Any, word: str) -> bool:
    """Whether WordNet's corpus often uses the word as other than a name."""
    return sum(s.count() for s in wordnet.lemmas(word) if not s.synset().instance_hypernyms()) > 2


def is_seen(synset: Any) -> bool:
    if synset.lexname().removeprefix("noun.") in SEEN_FILES.split():
        return True
    return not ancestors(synset).isdisjoint(SEEN_ROOTS.split())


@cache
def ancestors(synset: Any) -> set[str]:
    return {synset.name()}.union(*map(ancestors, synset.hypernyms()))


def cluster(wordnet: Any, word: str) -> Any:
    """Return the synset at the head of the cluster of an adjective's commonest sense."""
    synset = wordnet.lemmas(word, "a")[0].synset()
    return synset.similar_tos()[0] if synset.pos() == "s" else synset


def main() -> None:
    wordnet = load_wordnet()
    classes = defaultdict(list)
    for word in wordnet.all_lemma_names("n"):
        if re.fullmatch(r"[a-z]+(-[a-z]+)?", word):
            classes[noun_class(wordnet, word)].append(word)
            if any(WORN & ancestors(sense.synset()) for sense in wordnet.lemmas(word, "n")):
                classes["worn"].append(word)
        elif re.fullmatch(r"[a-z]+_[a-z]+", word):
            sense = wordnet.lemmas(word, "n")[0]
            if sense.synset().instance_hypernyms():
                if sense.synset().lexname() == "noun.location":
                    classes["name"].append(word)
            elif is_seen(sense.synset()) and (
                sense.name().islower() or sense.synset().lexname() in ("noun.animal", "noun.food")
            ):
                classes["compound"].append(word)
    people = (s for s in wordnet.all_synsets("n") if s.lexname() == "noun.person")
    names = (name.split("_") for s in people if s.instance_hypernyms() for name in s.lemma_names())
    given = Counter(name[0].lower() for name in names if len(name) == 2 and name[0].isalpha())
    classes["given"] = [
        name for name, count in given.items() if count >= 3 and not is_common(wordnet, name)
    ]
    classes["verb"] = [word for word in wordnet.all_lemma_names("v") if word.isalpha()]
    opinions = {cluster(wordnet, word) for word in OPINIONS.split()}
    for word in filter(str.isalpha, wordnet.all_lemma_names("a")):
        head = cluster(wordnet, word)
        unseen = head in opinions or head.lexname() == "adj.pert"
        classes["opinion" if unseen else "look"].append(word)
    with wordnet.open("data.noun") as file:
        licence = [f"#{line[4:].rstrip()}" for line in file.read(2000).splitlines()[:29]]
    lines = [" ".join([name, *sorted(words)]) for name, words in sorted(classes.items())]
    TABLE.write_bytes(gzip.compress("\n".join(licence + lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
