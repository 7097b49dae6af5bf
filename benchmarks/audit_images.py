"""All 37 edits in both directions, on Flickr8k's test half: the edit paper's figure 2."""

from _common import describe_machine, make_encoder, make_parser, print_row
from _halves import Half

from structscore import GlobalScorer
from structscore.inspection import audit

DIRECTIONS = {"Text to image": "t2i_recall@1", "Image to text": "i2t_recall@1"}


def main() -> None:
    args = make_parser(__doc__, every=True).parse_args()
    half, encoder = Half(args.data, True, args.every), make_encoder(args)
    captions = [caption.lower() for (caption,) in half.flickr_captions(1)]
    tables = [
        audit(GlobalScorer(encoder), half.flickr, captions, scoring=scoring)
        for scoring in DIRECTIONS.values()
    ]
    print(describe_machine(encoder), end="\n\n")
    print_row("Edit", "Changed words", *DIRECTIONS, header=True)
    print_row("Recall@1 without an edit", "", *(f"{100 * t['before'].iloc[0]:.1f}" for t in tables))
    for code, row in tables[0].sort_values("ace", ascending=False).iterrows():
        cells = (
            "{ace:.1f} ({ace_low:.1f} to {ace_high:.1f})".format_map(t.loc[code]) for t in tables
        )
        print_row(code, f"{row.n_words:,}", *cells)


if __name__ == "__main__":
    main()
