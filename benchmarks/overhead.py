"""The CPU time of a pair beside the towers, over the time to decode and resize its image.

This is what a GPU would wait for. The towers are stubs, and every image and caption is new.
"""

import io
import time
from collections.abc import Callable

import torch
from _common import describe_machine, load_flickr_captions, make_parser, print_row
from _stub import stub_towers
from PIL import Image

from structscore import CropSegmentScorer, Encoder, GlobalScorer, make_pairs

SCORERS = {
    "`CropSegmentScorer`": lambda: CropSegmentScorer(),
    "`CropSegmentScorer`, without a cache": lambda: CropSegmentScorer(Encoder(cache=False)),
    "`GlobalScorer`, without a cache": lambda: GlobalScorer(Encoder(cache=False)),
}


def decode_and_resize(files: list[bytes]) -> None:
    for file in files:
        with Image.open(io.BytesIO(file)) as image:
            image.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)


def cpu_seconds(function: Callable, *args: object) -> float:
    """Return the CPU time of all the threads of this process."""
    start = time.process_time()
    function(*args)
    return time.process_time() - start


def main() -> None:
    args = make_parser(__doc__, cache=False).parse_args()
    # Idle threads of torch would spin, and be counted.
    torch.set_num_threads(1)
    stub_towers()
    images = [path.read_bytes() for path in sorted((args.data / "photos" / "images").glob("*.jpg"))]
    captions = load_flickr_captions(args.data)
    print(describe_machine(Encoder()))
    print_row("Scorer", "Pairs", "ms for a pair", "ms to decode and resize", "Ratio", header=True)
    for turn, (name, make) in enumerate(SCORERS.items()):
        pairs = make_pairs(images, captions[turn::5][: len(images)])
        # The first pairs load the parser, and fill the memory of the cache as a long run does.
        first, rest = pairs[:448], pairs[448:960]
        make().decision_function(first)
        ours = cpu_seconds(make().decision_function, rest) / len(rest)
        plain = cpu_seconds(decode_and_resize, list(rest["image"])) / len(rest)
        print_row(name, len(rest), f"{1e3 * ours:.1f}", f"{1e3 * plain:.2f}", f"{ours / plain:.1f}")


if __name__ == "__main__":
    main()
