"""What each part of the default scorer earns: the test half's figures with one setting changed.

`calibrate=True` is fitted to COCO's captions of every other tuning photograph.
"""

import numpy as np
from _common import make_encoder, make_parser, print_row
from _halves import Half
from photographs import choices, search

from structscore import CropSegmentScorer, GlobalScorer

SETTINGS = ({"foil_weight": 0}, {"global_weight": 1}, {"crop_sizes": 224}, {"calibrate": True})


def main() -> None:
    args = make_parser(__doc__, every=True).parse_args()
    half, encoder = Half(args.data, True, args.every), make_encoder(args)
    tuning = Half(args.data, False, 2 * args.every).captions[::5]
    images, texts = ([row[key] for row in tuning] for key in ("image", "caption"))
    scorers = {"Plain model": GlobalScorer(encoder), "Default": CropSegmentScorer(encoder)}
    for params in SETTINGS:
        [(name, value)] = params.items()
        scorers[f"`{name}={value}`"] = CropSegmentScorer(encoder, **params).fit(images, texts)
    print_row("Measure", *scorers, header=True)
    for measure in (search, choices):
        for cells in zip(*(measure(scorer, half) for scorer in scorers.values()), strict=True):
            means = (np.mean(list(map(np.mean, strata))) for _, strata in cells)
            print_row(cells[0][0], *(f"{100 * mean:.1f}" for mean in means))


if __name__ == "__main__":
    main()
