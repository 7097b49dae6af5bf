"""Train a shipped head from public data, and write it to structscore/heads/weights.

The network learns from the photographs of training/. The named weights are then fitted on the
tuning half of the other sets, whose images the network has not seen. With --general, it fits the
two heads of all other models, which have no network. The seed is fixed.
"""

from dataclasses import replace

from _common import CREDIT, make_encoder, make_parser
from _halves import SCENES, SUGARCREPE, Half
from _training_data import held_out_pairs, make_examples, make_training_set

from structscore import CropSegmentScorer
from structscore.evidence._api import CHECK_TYPES
from structscore.heads._api import Head
from structscore.heads._head import FOLDER, folder_of
from structscore.scoring._training.network import train_head
from structscore.scoring._training.weights import fit_head

START = {
    "crop_gain": 1.0,
    "score.bias": -0.5,
    "score.power": 0.5,
    "score.slope": 1,
    "score.shift": 0,
}
START |= {"verdict.power": 0.3, "verdict.slope": 0, "verdict.shift": 1, "verdict.allowance": 1.3}
START |= {f"verdict.{name}": 0 for name in ("bias", "affirms", "centre", "usual", "usual_spread")}
START |= {
    f"verdict.{name}": 0.1 for name in ("cosine", "mean_match", "weakest_match", "confidence")
}
# A general head has no reference vectors, so these serve calibrate=True alone, and are not fitted.
START |= {f"hubness.{name}": 0.2 for name in ("image", "caption", "segment")}
START |= {"hubness.bias": 0, "hubness.centre": 0, "hubness.temperature": 0.03}
START |= {
    f"{t}.{name}": w
    for t, check_type in CHECK_TYPES.items()
    for name, w in check_type.weights.items()
}
# For a measured model, an attribute's margin over its rivals needs no bound.
TRAINED_START = {name.replace("word_wins", "word_margin"): w for name, w in START.items()}
TRAINED_START |= {"hubness.usual": 0, "hubness.usual_region": 0}
PULL, STEPS = 0.005, 250

IMPORTANCE = {"claims": 40, "rank": 0.6, "verdict": 0.3, "rank: search count": 0.2}
IMPORTANCE |= {f"rank: {data} text to image": 8 for data in ("COCO", "Flickr8k")}
IMPORTANCE |= {f"rank: {data} image to text": 10 for data in ("COCO", "Flickr8k")}
IMPORTANCE |= {"rank: held-out text to image": 4, "rank: held-out image to text": 14}
IMPORTANCE |= {
    f"rank: {task}": 2.5 for task in (*SUGARCREPE, "negation", "left_right", "above_below")
}
IMPORTANCE |= {f"rank: {task}": 1.5 for task in ("material", "photo swaps", "paragraph", "count")}
IMPORTANCE |= {
    f"rank: {task}": 2 for task in ("sentences", "search conjunction", "search negation")
}
IMPORTANCE |= {f"verdict: {task}": 0.1 for task in (*SCENES, "photo swaps", "boxed sizes")}
IMPORTANCE |= {f"verdict: {task}": 0.7 for task in (*SUGARCREPE, "whole captions")}
IMPORTANCE |= {f"verdict: {task}": 1 for task in ("non-descriptions", "file words", "lists")}
IMPORTANCE |= {"verdict: details": 1.5, "verdict: descriptions": 1, "verdict: colours": 1.5}
IMPORTANCE |= {"verdict: phrases": 1.5}
IMPORTANCE |= {f"verdict: {task}": 1.5 for task in ("entailment", "presence", "other images")}


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--general", action="store_true", help="fit the general heads")
    parser.add_argument("--images", type=int, help="train on so many of the photographs")
    parser.add_argument(
        "--held-out", type=int, default=0, help="fit retrieval on so many of the other photographs"
    )
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()
    half, encoder = Half(args.data, False, args.every), make_encoder(args)

    def opened(regions: str, start: dict = START):
        comparison = CropSegmentScorer(encoder, regions=regions)._open()
        return replace(comparison, head=Head(start))

    training_set = make_training_set(opened("patches").embeddings, half)
    if args.images and args.held_out:
        pairs = held_out_pairs(args.data, args.images, args.held_out)
        training_set.add_retrieval(opened("patches").embeddings, pairs, "held-out ")
    notes = {"data": CREDIT, "every": args.every}
    if args.general:
        for name, regions in (("general-patches", "patches"), ("general-crops", "pooled")):
            head = fit_head(opened(regions), training_set, IMPORTANCE, PULL, STEPS)
            head.save(FOLDER / name, **notes)
        return
    comparison, examples = opened("patches", TRAINED_START), make_examples(args.data, args.images)
    head = train_head(comparison, examples, args.epochs)
    head = fit_head(replace(comparison, head=head), training_set, IMPORTANCE, PULL, STEPS)
    notes |= {
        "model": args.model,
        "images": len(examples),
        "epochs": args.epochs,
        "held_out": args.held_out,
    }
    head.save(folder_of(args.model), **notes)


if __name__ == "__main__":
    main()
