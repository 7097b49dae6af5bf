"""All 37 edits on Flickr8k's text retrieval, beside the paper's row, with time and memory."""

import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from _common import describe_machine, make_encoder, make_parser, peak_gigabytes

from structscore import GlobalScorer
from structscore.encoders._sentence import SentenceModel
from structscore.inspection import audit, audit_report

# ACE of recall@1, from tables 1 to 7 of the paper that defines the edits.
PAPER = pd.DataFrame.from_dict(
    {
        "ADJ-CA": (2.87, 3.03),
        "ADJ-CI": (2.97, 3.2),
        "ADJ-S": (1.43, 1.39),
        "ADJ-A": (2.66, 2.88),
        "ADJ-E": (2.15, 2.14),
        "ADJ-P": (0.23, 0.29),
        "ADJ-B": (1.68, 1.62),
        "ADJ-SG-CA": (3.49, 3.65),
        "ADJ-SG-CI": (3.47, 3.73),
        "ADJ-SG-A": (1.9, 2.0),
        "ADJ-SG-E": (1.63, 1.78),
        "ADJ-SG-B": (1.71, 1.69),
        "NOUN-E": (2.86, 2.8),
        "NOUN-HE": (2.63, 2.49),
        "NOUN-HO": (2.88, 2.71),
        "NOUN-P": (0.18, 0.26),
        "NOUN-SPS": (0.2, 0.39),
        "NOUN-RP": (0.15, 0.24),
        "NOUN-B": (3.19, 3.21),
        "NOUN-E-sing": (4.01, 4.03),
        "NOUN-B-sing": (3.21, 3.2),
        "NOUN-SG-E": (3.14, 3.02),
        "NOUN-SG-B": (3.1, 2.92),
        "VERB-E": (2.83, 2.83),
        "VERB-E-comb": (3.95, 4.08),
        "VERB-HE": (1.33, 1.29),
        "VERB-HO": (5.46, 5.35),
        "VERB-A": (2.13, 2.15),
        "VERB-P": (0.11, 0.23),
        "VERB-B": (1.98, 1.98),
        "VERB-SG-A": (2.3, 2.24),
        "VERB-SG-E": (0.8, 0.71),
        "VERB-SG-B": (1.95, 1.88),
        "ADP-E": (0.19, 0.2),
        "ADP-B": (0.2, 0.22),
        "ADP-SG-E": (0.25, 0.34),
        "ADP-SG-B": (0.19, 0.29),
    },
    orient="index",
    columns=["all-MiniLM-L6-v2", "all-MiniLM-L12-v2"],
)
BLANKS = ["ADJ-B", "NOUN-B", "VERB-B", "ADP-B"]


def load_texts(data: Path) -> tuple[list[str], list[str]]:
    """Return each image's first four captions joined, and its fifth in lower case."""
    lines = (data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    captions = dict(line.split("\t") for line in lines)
    images = list(dict.fromkeys(key.partition("#")[0] for key in captions))
    documents = [" ".join(captions[f"{image}#{i}"] for i in range(4)) for image in images]
    return documents, [captions[f"{image}#4"].lower() for image in images]


@contextmanager
def timed_encoding():
    """Yield a list that gains the texts and the seconds of each batch that the model encodes."""
    batches, encode = [], SentenceModel.encode_texts

    def timed(self, texts):
        start = time.perf_counter()
        vectors = encode(self, texts)
        batches.append((texts, time.perf_counter() - start))
        return vectors

    SentenceModel.encode_texts = timed
    try:
        yield batches
    finally:
        SentenceModel.encode_texts = encode


def describe_cost(batches: list, seconds: float, peak: float) -> list[str]:
    texts, encoding = sum(len(batch) for batch, _ in batches), sum(took for _, took in batches)
    return [
        f"The audit took {seconds:.0f} s, and the process peaked at {peak:.2f} GB.",
        f"Of that, the model took {encoding:.0f} s to encode {texts:,} texts.",
    ]


def describe_agreement(table: pd.DataFrame) -> list[str]:
    gaps = table["ace"] - table["paper"]

    def listed(codes):
        return ", ".join(f"{code} {gaps[code]:+.2f}" for code in codes) or "none"

    return [
        f"Spearman's rank correlation with the paper is "
        f"{table['ace'].corr(table['paper'], method='spearman'):.3f}.",
        f"The blank edits differ from the paper by: {listed(BLANKS)}.",
        f"Off by more than 1: {listed(gaps.index[gaps.abs() > 1])}.",
    ]


def markdown(table: pd.DataFrame) -> list[str]:
    lines = ["| Edit | Words | Recall@1 after | ACE | 95% interval | Paper |", "|---" * 6 + "|"]
    return lines + [
        f"| {row.Index} | {row.n_words:,} | {row.after * 100:.1f} | {row.ace:.2f} | "
        f"{row.ace_low:.2f} to {row.ace_high:.2f} | {row.paper:.2f} |"
        for row in table.itertuples()
    ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.set_defaults(model="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder to write to")
    parser.add_argument("--rows", type=int, help="use only the first images, for a quick trial")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    encoder, name = make_encoder(args), Path(args.model).name
    documents, queries = (texts[: args.rows] for texts in load_texts(args.data))
    model = encoder._open_model()
    if not isinstance(model, SentenceModel):
        parser.error("--model must be a sentence-transformers model")
    model._network()  # Loading the weights is in neither of the times compared.

    with timed_encoding() as batches:
        start = time.perf_counter()
        table = audit(GlobalScorer(encoder), documents, queries)
        seconds = time.perf_counter() - start
    peak = peak_gigabytes()

    table["paper"] = PAPER.get(name, float("nan"))
    table.to_csv(args.out / f"audit-{name}.csv")
    lines = [
        f"{describe_machine(encoder)}.",
        f"{len(queries):,} queries; recall@1 is {table['before'].iloc[0] * 100:.1f} unedited.",
        *(describe_agreement(table) if name in PAPER else []),
        *describe_cost(batches, seconds, peak),
    ]
    page = "\n".join([*(f"- {line}" for line in lines), "", *markdown(table), ""])
    print(page, flush=True)
    (args.out / f"audit-{name}.md").write_text(page, encoding="utf-8")
    audit_report(table, args.out / f"audit-{name}.html", title=f"{name} on Flickr8k")


if __name__ == "__main__":
    main()
