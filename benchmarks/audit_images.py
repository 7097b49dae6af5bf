"""All 37 edits in both directions, on Flickr8k's dev photographs: the paper's figure 2."""

from pathlib import Path

import pandas as pd
from _common import describe_machine, load_flickr, make_encoder, make_parser
from matplotlib.figure import Figure

from structscore import GlobalScorer
from structscore.inspection import audit, audit_report, plot_ace

DIRECTIONS = {"Text to image": "t2i_recall@1", "Image to text": "i2t_recall@1"}


def markdown(tables: dict[str, pd.DataFrame]) -> list[str]:
    def cell(row: pd.Series) -> str:
        return f"{row['ace']:.1f} ({row['ace_low']:.1f} to {row['ace_high']:.1f})"

    first, second = tables.values()
    lines = ["| Edit | Words | " + " | ".join(tables) + " |", "|---" * 4 + "|"]
    return lines + [
        f"| {code} | {words:,} | {cell(first.loc[code])} | {cell(second.loc[code])} |"
        for code, words in first["n_words"].items()
    ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder to write to")
    parser.add_argument("--rows", type=int, help="use only the first images, for a quick trial")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    encoder, name = make_encoder(args), Path(args.model).name
    images, captions = (rows[: args.rows] for rows in load_flickr(args.data))
    captions = [caption.lower() for caption in captions]

    tables = {}
    for direction, scoring in DIRECTIONS.items():
        tables[direction] = audit(GlobalScorer(encoder), images, captions, scoring=scoring)
        pd.concat(tables, names=["direction"]).to_csv(args.out / f"audit-{name}.csv")
        pd.to_pickle(tables, args.out / f"audit-{name}.pkl")

    first, second = tables.values()
    lines = [
        f"{describe_machine(encoder)}.",
        f"{len(images):,} photographs; unedited recall@1 is {first['before'].iloc[0] * 100:.1f} "
        f"from text to image and {second['before'].iloc[0] * 100:.1f} from image to text.",
        "Spearman's rank correlation of the two directions is "
        f"{first['ace'].corr(second['ace'], method='spearman'):.3f}.",
        "Each cell is the ACE of recall@1, with its 95% interval.",
    ]
    page = "\n".join([*(f"- {line}" for line in lines), "", *markdown(tables), ""])
    print(page, flush=True)
    (args.out / f"audit-{name}.md").write_text(page, encoding="utf-8")

    figure = Figure(figsize=(13, 17), layout="constrained")
    for ax, (direction, table) in zip(figure.subplots(2, 1), tables.items(), strict=True):
        plot_ace(table, ax=ax).set_title(direction)
    figure.savefig(args.out / f"audit-{name}.png", dpi=100)
    audit_report(tables, args.out / f"audit-{name}.html", title=f"{name} on Flickr8k")


if __name__ == "__main__":
    main()
