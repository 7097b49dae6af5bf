"""Grade captioners and image generators of known quality, on the test half.

The captioners are built from what people wrote about each photograph. Each text is checked once,
and each draw then grades a random subset of the photographs. A generator answers a rendered
scene's caption with that scene, or with its swap.
"""

import random
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
from _common import load_swaps, make_encoder, make_parser, print_row
from _halves import SCENES, Half

from structscore import CaptionVerifier, make_pairs
from structscore.inspection import grade

FULL = "Full and true"


def write_captions(half: Half, n_photos: int) -> pd.DataFrame:
    """Return each captioner's text for photographs that have a false caption and box labels."""
    true, present, rng = defaultdict(list), defaultdict(set), random.Random(0)
    for row in half.captions:
        true[row["image"]].append(row["caption"].strip(" .\n").capitalize() + ".")
    for row in half.of_photos("boxes.jsonl", half.photos):
        present[row["image"]].add(row["name"])
    errors = [row for row in half.choices if row["tag"] in ("replace_obj", "replace_att")]
    wrong = {row["image"]: row["negative_caption"] for row in errors}
    photos = sorted(p for p in wrong if true[p] and "person" in present[p])[:n_photos]
    things, rows = set().union(*present.values()), []
    for photo in photos:
        full, said = " ".join(true[photo][:3]), " ".join(true[photo]).lower()
        absent = rng.sample(sorted(t for t in things - present[photo] if t not in said), 3)
        padding = [f"There is {'an' if t[0] in 'aeiou' else 'a'} {t}." for t in absent]
        texts = {
            FULL: full,
            "Short and wrong": wrong[photo],
            'Always "A person."': "A person.",
            "One phrase, repeated in a loop": "a person behind " * 4 + "a",
            "Full, and padded with absent objects": " ".join([full, *padding]),
        }
        rows += [(system, photo, text) for system, text in texts.items()]
    return pd.DataFrame(rows, columns=["system", "image", "text"])


def captioners(verifier: CaptionVerifier, half: Half, n_photos: int, n_draws: int) -> None:
    table = write_captions(half, n_photos)
    log_odds, claims = verifier.check(table[["image", "text"]])
    table["photo"], photos = pd.factorize(table["image"])

    def graded(chosen: np.ndarray) -> pd.DataFrame:
        rows = np.flatnonzero(table["photo"].isin(chosen))
        own = claims[claims["row"].isin(rows)]
        answer = log_odds[rows], own.assign(row=np.searchsorted(rows, own["row"]))
        remembered = SimpleNamespace(check=lambda pairs: answer)
        return grade(remembered, table.iloc[rows], pair_by="photo").summary

    rng, size = np.random.default_rng(0), len(photos) // 2
    draws = [graded(rng.choice(len(photos), size, replace=False)) for _ in range(n_draws)]
    print(f"{len(photos)} photographs, and {n_draws} draws of {size}\n")
    columns = ["score", "precision", "coverage"]
    print_row("Captioner", *map(str.title, columns), f"Losses, of {n_draws}", header=True)
    for name, row in graded(np.arange(len(photos))).iterrows():
        wins = sum(draw.loc[FULL, "score"] > draw.loc[name, "score"] for draw in draws)
        print_row(name, *(f"{row[c]:.3f}" for c in columns), "" if name == FULL else wins)
    print()


def generators(verifier: CaptionVerifier, half: Half) -> None:
    print_row(
        "Swapped property",
        "Prompts",
        "Right generator",
        "Wrong generator",
        "Difference",
        "Skill that falls most",
        header=True,
    )
    for tag in SCENES:
        images, captions = (
            side[1 :: 2 * half.every] for side in load_swaps(half.data / "scenes", tag)
        )
        prompts = [caption for pair in captions for caption in pair]
        tables = {
            name: make_pairs([image for pair in images for image in pair[::step]], prompts)
            for name, step in (("right", 1), ("swapped", -1))
        }
        grades = grade(verifier, tables, pair_by="text")
        found, skills = grades.compare("right", "swapped"), grades.skills["score"]
        print_row(
            tag,
            found["n"],
            *(f"{grades.summary.loc[name, 'score']:.2f}" for name in tables),
            "{difference:.2f} ({low:.2f} to {high:.2f})".format_map(found),
            (skills["right"] - skills["swapped"]).idxmax(),
        )


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--only", choices=("captioners", "generators"))
    parser.add_argument("--photos", type=int, default=60)
    parser.add_argument("--draws", type=int, default=20)
    args = parser.parse_args()
    half = Half(args.data, is_test=True, every=args.every)
    if args.only != "generators":
        captioners(CaptionVerifier(make_encoder(args)), half, args.photos, args.draws)
    if args.only != "captioners":
        generators(CaptionVerifier(make_encoder(args)), half)


if __name__ == "__main__":
    main()
