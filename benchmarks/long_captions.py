"""Verdicts on captions of several sentences, and what CaptionCleaner makes of real descriptions.

True captions of the test half are joined into longer ones. The descriptions are captioners'
paragraphs, with the COCO objects that each names wrongly (absent) and rightly (present).
"""

import re

import numpy as np
from _common import describe_machine, make_encoder, make_parser, print_row
from _halves import Half
from sklearn.metrics import roc_auc_score
from verifier import cell

from structscore import CaptionCleaner, CaptionVerifier, make_pairs


def joined(half: Half, sentences: int):
    """Return each photograph with so many true captions as one text. The sixth is a paraphrase."""
    said = {photo: [] for photo in half.photos}
    for row in half.captions:
        said[row["image"]].append(row["caption"])
    for row in half.paraphrases if sentences > 5 else ():
        said[row["image"]].append(row["caption2"])
    texts = {
        photo: " ".join(
            t if t.rstrip().endswith(".") else f"{t.rstrip()}." for t in own[:sentences]
        )
        for photo, own in said.items()
        if len(own) >= sentences
    }
    return make_pairs(list(texts), list(texts.values()))


def named(words: list[str], text: object) -> int:
    """Count the distinct words that a text names."""
    return sum(bool(re.search(rf"\b{re.escape(word)}\b", str(text), re.I)) for word in set(words))


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--tuning", action="store_true", help="join the tuning half's captions")
    parser.add_argument("--only", choices=("joined", "descriptions"))
    args = parser.parse_args()
    half, encoder = Half(args.data, not args.tuning, args.every), make_encoder(args)
    verifier = CaptionVerifier(encoder)
    print(describe_machine(encoder), end="\n\n")
    print_row("Measure", "n", "Percent", header=True)
    for count in (1, 3, 6) if args.only != "descriptions" else ():
        rejected = ~verifier.predict(joined(half, count))
        print_row(
            f"true captions of {count} sentence{'s' * (count > 1)} rejected",
            len(rejected),
            cell(np.mean, rejected),
        )
    if args.only == "joined":
        return

    rows = half.rows("descriptions.jsonl", "statements")
    texts = [row["caption"] for row in rows]
    pairs = make_pairs([args.data / "photos" / "images" / row["image"] for row in rows], texts)
    photos = np.unique([row["image"] for row in rows], return_inverse=True)[1]

    def report(name: str, statistic, *columns, owners=photos) -> None:
        """Resample the photographs, since the rows of one are not independent."""

        def of_photos(chosen: np.ndarray) -> float:
            kept = np.concatenate([np.flatnonzero(owners == photo) for photo in chosen])
            return statistic(*(np.asarray(column)[kept] for column in columns))

        print_row(name, len(owners), cell(of_photos, np.unique(owners)))

    is_true, log_odds = (
        np.array([not row["absent"] for row in rows]),
        verifier.decision_function(pairs),
    )
    report("paragraphs: AUC", roc_auc_score, is_true, log_odds)
    report(
        "paragraphs: AUC of the shorter", roc_auc_score, is_true, [-len(t.split()) for t in texts]
    )
    report(
        "paragraphs with no absent thing rejected",
        np.mean,
        log_odds[is_true] < 0,
        owners=photos[is_true],
    )
    report(
        "paragraphs with an absent thing rejected",
        np.mean,
        log_odds[~is_true] < 0,
        owners=photos[~is_true],
    )
    table = verifier.sentences(pairs)
    is_wrong = np.array([named(rows[s.row]["absent"], s.text) > 0 for s in table.itertuples()])
    for name, chosen in (("wrong sentences", is_wrong), ("other sentences", ~is_wrong)):
        own = table[chosen]
        report(f"{name} flagged", np.mean, own["probability"] < 0.5, owners=photos[own["row"]])

    cleaned = CaptionCleaner(verifier).fit_transform(pairs)["text"].fillna("").tolist()
    share = sum(len(text.split()) for text in cleaned) / sum(len(text.split()) for text in texts)
    shortened = [" ".join(t.split()[: round(share * len(t.split()))]) for t in texts]
    print_row("words kept by cleaning", len(rows), f"{100 * share:.1f}")
    present = [named(row["present"], row["caption"]) for row in rows]
    for name, own in (
        ("as written", texts),
        ("cleaned", cleaned),
        ("cut to that length", shortened),
    ):
        found = {
            k: [named(r[k], t) for r, t in zip(rows, own, strict=True)]
            for k in ("absent", "present")
        }
        report(f"{name}: CHAIRs", lambda absent: np.mean(absent > 0), found["absent"])
        report(
            f"{name}: true things kept", lambda a, b: a.sum() / b.sum(), found["present"], present
        )


if __name__ == "__main__":
    main()
