"""Peak memory of one process that streams some pairs, and then ten times as many others."""

import itertools
import tempfile
from pathlib import Path

from _common import (
    describe_machine,
    load_flickr_captions,
    make_encoder,
    make_parser,
    peak_gigabytes,
    print_row,
)
from _stub import stub_towers
from PIL import Image

from structscore import CropSegmentScorer, make_pairs


def write_images(photographs: list[Path], folder: Path, count: int) -> list[Path]:
    """Write so many distinct files, by saving each photograph at several qualities."""
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, (path, source) in enumerate(zip(paths, itertools.cycle(photographs), strict=False)):
        with Image.open(source) as image:
            image.save(path, quality=90 - number // len(photographs))
    return paths


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=1000, help="of the first call")
    parser.add_argument("--stub", action="store_true", help="use stubs for the towers")
    args = parser.parse_args()
    if args.stub and args.cache:
        parser.error("--stub would fill the folder of --cache with vectors that mean nothing")
    if args.stub:
        stub_towers()
    encoder, few = make_encoder(args), args.pairs
    photographs = sorted((args.data / "photos" / "images").glob("*.jpg"))
    # Memory does not depend on whether a caption is true.
    captions = load_flickr_captions(args.data)
    print(describe_machine(encoder))
    print_row("Pairs in the call", "Peak memory so far (GB)", header=True)
    with tempfile.TemporaryDirectory() as folder:
        images = write_images(photographs, Path(folder), 11 * few)
        for rows in (slice(few), slice(few, 11 * few)):
            CropSegmentScorer(encoder).decision_function(make_pairs(images[rows], captions[rows]))
            print_row(f"{len(images[rows]):,}", f"{peak_gigabytes():.2f}")


if __name__ == "__main__":
    main()
