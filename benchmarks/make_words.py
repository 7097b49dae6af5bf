"""Write the vectors of common words to ``structscore/encoders/words/``.

The words come from no captions. They are the commonest in the model's own tokenizer, which numbers
its tokens by frequency, that WordNet knows as a visible thing, an adjective or a verb in -ing.
"""

import argparse
import json
import re

import numpy as np

from structscore import Encoder
from structscore.edits._wordnet import base_forms
from structscore.encoders._words import STEP, WORD_PROMPT, file_of
from structscore.evidence._api import CHECK_TYPES
from structscore.text._api import attribute_type, lexicon, load_wordnet

MOST = {"noun": 6000, "adj": 1000, "verb": 1200}
VISIBLE = "animal artifact body food group location object person plant shape substance"
SENSES = 2  # A noun counts as visible if one of its first so many senses is.


def is_wanted(word: str, pos: str) -> bool:
    forms = base_forms(word, pos)
    if pos != "noun":
        return word in forms if pos == "adj" else bool(forms) and word.endswith("ing")
    senses = (sense for form in forms for sense in load_wordnet().synsets(form, "n")[:SENSES])
    return any(
        sense.lexname().removeprefix("noun.") in VISIBLE.split() and not sense.instance_hypernyms()
        for sense in senses
    )


def choose_words(tokens: list[str]) -> list[str]:
    """Return the words as the scorer asks for them, such as "red color" and "someone running"."""
    whole = [token[1:] for token in tokens if re.fullmatch("\u2581[a-z]{2,}", token)]
    nouns, adjectives, verbs = (
        [word for word in whole if is_wanted(word, pos)][:most] for pos, most in MOST.items()
    )
    attributes = [*adjectives, *lexicon.COLOURS, *lexicon.MATERIALS]
    words = {*nouns, *(CHECK_TYPES[attribute_type(word)].sense.format(word) for word in attributes)}
    words |= {CHECK_TYPES["action"].sense.format(verb) for verb in verbs}
    words |= {
        check_type.sense.format(word)
        for check_type in CHECK_TYPES.values()
        for word in check_type.rivals
    }
    return sorted(words)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    encoder = Encoder(device="cpu", precision="float32")
    checkpoint = encoder._open_model().checkpoint
    numbers = json.loads(checkpoint.file("tokenizer.json").read_bytes())["model"]["vocab"]
    words = choose_words(sorted(numbers, key=numbers.get))
    vectors = encoder.encode_texts([WORD_PROMPT + word for word in words])
    path = file_of(checkpoint.source)
    mean = vectors.mean(axis=0)
    levels = np.rint((vectors - mean) / STEP)
    if np.abs(levels).max() > 127:
        raise ValueError("A vector lies too far from the mean to be kept in bytes.")
    np.savez_compressed(path, words=words, mean=mean, levels=levels.astype("i1"))
    print(f"{len(words):,} words, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
