"""How far a precision moves the vectors and the scores from those of float32.

The data is that of paper_scoring.py, whose cache this can share.
"""

from pathlib import Path

import numpy as np
from _common import (
    describe_machine,
    load_flickr,
    load_sugarcrepe,
    load_swaps,
    make_encoder,
    make_mosaics,
    make_parser,
    print_row,
)
from sklearn.base import clone

from structscore import CropSegmentScorer, GlobalScorer, Segmenter
from structscore.evidence._reference import prompt
from structscore.samples._identity import identify_images


def load_all(data: Path) -> tuple[list, list[str]]:
    images, captions = (rows[500:] for rows in load_flickr(data))
    for folder in ("scenes", "photo_swaps"):
        for two_images, two_captions in zip(*load_swaps(data / folder), strict=True):
            images += two_images
            captions += two_captions
    for image, choice in zip(*load_sugarcrepe(data), strict=True):
        images.append(image)
        captions += [choice.caption, choice.negative]
    return list(dict.fromkeys(images)), list(dict.fromkeys(captions))


def phrases(captions: list[str]) -> list[str]:
    things = (thing for segments in Segmenter().transform(captions) for thing in segments.objects)
    words = (word for thing in things for word in (thing.name, *thing.attributes))
    return list(dict.fromkeys([*captions, *map(prompt, words)]))


def regions(encoder, images: list):
    each = CropSegmentScorer(encoder)._open().regions.each(list(identify_images(images)))
    return (view.vectors for _, view in each)


def main() -> None:
    parser = make_parser(__doc__, every=True)
    args = parser.parse_args()
    encoder = make_encoder(args)
    encoders = (encoder, clone(encoder).set_params(precision="float32"))
    images, captions = (rows[:: args.every] for rows in load_all(args.data))
    print(describe_machine(encoder) + "\n")

    def report(name: str, first, second) -> None:
        cosines = np.hstack([(a * b).sum(axis=-1) for a, b in zip(first, second, strict=True)])
        figures = (cosines.mean(), np.quantile(cosines, 0.01), cosines.min())
        print_row(name, f"{len(cosines):,}", *(f"{figure:.4f}" for figure in figures))

    print_row("Vectors", "n", "Mean cosine", "First percentile", "Lowest", header=True)
    texts, large = phrases(captions), make_mosaics(args.data, 8)
    report("captions and words", *(e.encode_texts(texts) for e in encoders))
    report("whole images", *(e.encode_images(images) for e in encoders))
    report("whole images of 12 megapixels", *(e.encode_images(large) for e in encoders))
    report("patches", *(regions(e, images) for e in encoders))

    print()
    print_row("Change in a true pair's score", "Median", "99th percentile", "Largest", header=True)
    photographs = [rows[500 :: args.every] for rows in load_flickr(args.data)]
    for kind in (GlobalScorer, CropSegmentScorer):
        first, second = (kind(e).similarity(*photographs).diagonal() for e in encoders)
        figures = np.quantile(abs(first - second), [0.5, 0.99, 1])
        print_row(f"`{kind.__name__}`", *(f"{figure:.4f}" for figure in figures))


if __name__ == "__main__":
    main()
