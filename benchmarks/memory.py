"""Peak memory of one process that streams some pairs, and then ten times as many others."""

from _common import (
    describe_machine,
    load_flickr,
    make_encoder,
    make_parser,
    peak_gigabytes,
    print_row,
)

from structscore import CropSegmentScorer, make_pairs


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=100, help="of the first call")
    args = parser.parse_args()
    encoder, few = make_encoder(args), args.pairs
    images = load_flickr(args.data)[0]
    # Memory does not depend on whether a caption is true. Every pair has an image of its own.
    images += sorted((args.data / "photos" / "images").glob("*.jpg"))
    lines = (args.data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    captions = [line.split("\t")[1] for line in lines[::5]]
    print(describe_machine(encoder))
    print_row("pairs in one call", "peak of the process so far, GB", header=True)
    for rows in (slice(few), slice(few, 11 * few)):
        CropSegmentScorer(encoder).decision_function(make_pairs(images[rows], captions[rows]))
        print_row(len(images[rows]), f"{peak_gigabytes():.2f}")


if __name__ == "__main__":
    main()
