"""All 37 edits on Flickr8k's text retrieval, beside the paper's row, with time and memory."""

import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from _common import describe_machine, make_encoder, make_parser, peak_gigabytes, print_row

from structscore import GlobalScorer
from structscore.encoders._sentence import SentenceModel
from structscore.inspection import audit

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


def load_texts(data: Path) -> tuple[list[str], list[str]]:
    """Return each image's first four captions joined, and its fifth in lower case."""
    lines = (data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    captions = dict(line.split("\t") for line in lines)
    images = list(dict.fromkeys(key.partition("#")[0] for key in captions))
    documents = [" ".join(captions[f"{image}#{i}"] for i in range(4)) for image in images]
    return documents, [captions[f"{image}#4"].lower() for image in images]


@contextmanager
def timed_encoding():
    """Yield a list that gains the seconds of each batch that the model encodes."""
    batches, encode = [], SentenceModel.encode_texts

    def timed(self, texts):
        start = time.perf_counter()
        vectors = encode(self, texts)
        batches.append(time.perf_counter() - start)
        return vectors

    SentenceModel.encode_texts = timed
    try:
        yield batches
    finally:
        SentenceModel.encode_texts = encode


def main() -> None:
    parser = make_parser(__doc__, cache=False)
    parser.set_defaults(model="sentence-transformers/all-MiniLM-L6-v2", cache=None)
    parser.add_argument("--rows", type=int, help="use only the first images, for a quick trial")
    args = parser.parse_args()
    encoder = make_encoder(args)
    documents, queries = (texts[: args.rows] for texts in load_texts(args.data))
    model = encoder._open_model()
    if not isinstance(model, SentenceModel):
        parser.error("--model must be a sentence-transformers model")
    model._network()  # Loading the weights is in neither of the times compared.

    with timed_encoding() as batches:
        start = time.perf_counter()
        table = audit(GlobalScorer(encoder), documents, queries)
        seconds = time.perf_counter() - start
    table["paper"] = PAPER.get(Path(args.model).name, float("nan"))
    is_close = (table["ace"] - table["paper"]).abs() <= 0.5
    correlation = table["ace"].corr(table["paper"], method="spearman")

    print(describe_machine(encoder), end="\n\n")
    print_row("Measure", "Result", header=True)
    print_row("Recall@1 without an edit", f"{100 * table['before'].iloc[0]:.1f}")
    print_row("Edits whose ACE is within 0.5 of the paper's", f"{is_close.sum()} of {len(table)}")
    print_row("Spearman's correlation with the paper's ACE", f"{correlation:.2f}")
    print_row("The audit's time, divided by the model's", f"{seconds / sum(batches):.1f}")
    print_row("Peak memory", f"{peak_gigabytes():.1f} GB")
    print()
    print_row("Edit", "Changed words", "Recall@1 after it", "ACE", "The paper's ACE", header=True)
    for code, row in table.iterrows():
        ace = "{ace:.2f} ({ace_low:.2f} to {ace_high:.2f})".format_map(row)
        print_row(code, f"{row.n_words:,}", f"{100 * row.after:.1f}", ace, f"{row.paper:.2f}")


if __name__ == "__main__":
    main()
