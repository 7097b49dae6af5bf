"""The commands and their options. This imports nothing heavy, so that help is instant."""

from __future__ import annotations

import argparse
import ast
import json
from contextlib import suppress
from typing import Any, NoReturn

_SCORERS = ("default", "global", "published")
_SCORER_HELP = "default: CropSegmentScorer; global: the plain model; published: the paper's method"

# The terms that the library's messages pass to ``worded``, as the commands' users know them.
WORDING = {
    "on_error='skip'": "--on-error skip",
    "With on_error='nan', such pairs score NaN instead": "Or pass --on-error skip",
    "image_column": "--image-column",
    "text_column": "--text-column",
    "images": "--images",
    "caption_per_line=True": "--caption-per-line",
    "encoding=": "--encoding ",
    "pos_label": "--pos-label",
    "by": "--by",
    "labels": "--labels",
    "pair_by": "--pair-by",
    "split": "--split",
    "split=": "--split",
    "use search_images": "run search with --like",
    "use search": "leave out --like",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"structscore: error: {message}. See `{self.prog} --help`.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="structscore", description="Image-text scoring that reads structure.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *groups: Any, formats: str = "") -> Any:
        """Add a command with these groups of options, and these formats, the default first."""
        sub = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if choices := formats.split():
            sub.add_argument(
                "--format", choices=choices, default=choices[0], help="default: %(default)s"
            )
        for add_group in groups:
            add_group(sub)
        return sub

    scoring, verifying = (_add_scorer, _add_judge), (_add_verifier, _add_judge)
    streaming, tables = (_add_data, _add_output), "table csv json"

    command("score", "print one similarity for each row of a caption file", *streaming, *scoring)

    verify = command(
        "verify",
        "say whether each caption is true, and which claim is the weakest",
        *streaming,
        *verifying,
    )
    detail = verify.add_mutually_exclusive_group()
    detail.add_argument("--claims", action="store_true", help="print a row for every claim")
    detail.add_argument("--sentences", action="store_true", help="print a row for every sentence")
    verify.add_argument("--threshold", type=float, default=0.5, help="default: %(default)s")
    verify.add_argument("--report", metavar="FILE", help="also write the worst as an HTML page")

    clean = command(
        "clean", "cut from each caption what its image does not support", *streaming, *verifying
    )
    clean.add_argument(
        "--threshold", type=float, default=0.5, help="cut less likely claims; default: %(default)s"
    )
    clean.add_argument("--report", metavar="FILE", help="also show the cuts on an HTML page")

    grade = command("grade", "compare captioners or image generators", *verifying, formats=tables)
    _add_data(grade, nargs="+")
    grade.add_argument("--by", metavar="NAME", help="the column of systems; default: one a file")
    grade.add_argument("--pair-by", metavar="NAME", help="image, text, or a column of ids")
    grade.add_argument("--breakdown", nargs="+", metavar="NAME", help="also by these columns")
    grade.add_argument("--report", metavar="FILE", help="also write an HTML page")
    grade.add_argument("--rows", metavar="FILE", help="also write each row's verdict, as CSV")

    evaluate = command("evaluate", "compare scorers on a benchmark", _add_data, formats=tables)
    _add_scorer(evaluate, several=True)
    _add_judge(evaluate)
    evaluate.add_argument("--metrics", nargs="+", metavar="NAME", help="such as group i2t_mrr")
    evaluate.add_argument("--subset", metavar="TAG", help="keep the rows of this tag, such as swap")
    evaluate.add_argument("--tag-file", metavar="FILE", help="Winoground's tags: keep the 171")
    evaluate.add_argument("--breakdown", action="store_true", help="also by tag and segmentation")

    audit = command(
        "audit", "measure how much each kind of word matters", _add_data, *scoring, formats=tables
    )
    audit.add_argument("--edits", nargs="+", metavar="CODE", help="such as ADJ-A; default: all 37")
    audit.add_argument("--metric", metavar="NAME", help="such as i2t_recall@1")
    audit.add_argument("--report", metavar="FILE", help="also write an HTML report")
    texts = audit.add_argument_group("a file of documents and queries, for a text model")
    texts.add_argument("--document-column", metavar="NAME", help="default: document")
    texts.add_argument("--query-column", metavar="NAME", help="default: query")

    explain = command("explain", "take the score of one pair apart", *scoring, formats="table json")
    explain.add_argument("image")
    explain.add_argument("caption")
    explain.add_argument("--plot", metavar="FILE", help="also draw the boxes, as PNG, PDF or SVG")
    explain.add_argument("--heat", action="store_true", help="draw heat maps in place of boxes")

    index = command(
        "index",
        "add a folder's images to an index, or update them",
        _add_index,
        _add_on_error,
        _add_scorer,
    )
    index.add_argument("folder")
    index.add_argument("--jobs", type=int, metavar="N", help="worker processes")
    index.add_argument("--compact", action="store_true", help="free removed images' space")
    index.add_argument("--replace-scorer", action="store_true", help="record the options' scorer")

    search = command(
        "search",
        "find the best images for a text or a photograph",
        _add_index,
        _add_judge,
        formats=f"{tables} jsonl",
    )
    query = search.add_mutually_exclusive_group()
    query.add_argument("text", nargs="?", help="default: one query for each line of standard input")
    query.add_argument("--like", metavar="PHOTO", help="find images like this one")
    search.add_argument("--min-score", type=float, metavar="X", help="leave out lower scores")
    search.add_argument(
        "--min-probability",
        type=float,
        metavar="P",
        help="leave out the images of which the text is less likely; 0 only adds the column",
    )
    search.add_argument("--distinct", action="store_true", help="show copies of a picture once")
    search.add_argument("--html", metavar="FILE", help="also write a page that shows why")
    search.add_argument("-k", type=int, default=8, help="how many; default: %(default)s")
    search.add_argument("--sheet", metavar="FILE", help="also draw them, with the matched boxes")
    return parser


def _add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--index", default="structscore-index", metavar="FOLDER", help="default: %(default)s"
    )


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("csv", "json", "jsonl"),
        help="default: that of the output's name, or else csv",
    )
    parser.add_argument(
        "--output", metavar="FILE", help="write here; the same command goes on where a run stopped"
    )


def _add_data(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument("data", nargs=nargs, help="a caption file, or a folder")
    group = parser.add_argument_group("reading the data")
    group.add_argument("--images", metavar="PATH", help="the images' folder or zip archive")
    group.add_argument("--image-column", metavar="NAME")
    group.add_argument("--text-column", metavar="NAME")
    group.add_argument("--split", metavar="NAME", help="such as test, if the data has several")
    group.add_argument("--encoding", help="such as cp1252, if it is not UTF-8")
    group.add_argument("--caption-per-line", action="store_true", help="each line is a caption")
    _add_on_error(group)


def _add_on_error(group: Any) -> None:
    group.add_argument(
        "--on-error",
        choices=("raise", "skip"),
        default="raise",
        help="skip: report each bad row and go on",
    )


def _add_scorer(parser: argparse.ArgumentParser, several: bool = False) -> None:
    group = _add_encoder(parser)
    if several:
        group.add_argument(
            "--scorers",
            nargs="+",
            choices=_SCORERS,
            default=["global", "default"],
            help=_SCORER_HELP,
        )
    else:
        group.add_argument("--scorer", choices=_SCORERS, default="default", help=_SCORER_HELP)
    group.add_argument(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="a parameter of CropSegmentScorer, such as foil_weight=0",
    )


def _add_verifier(parser: argparse.ArgumentParser) -> None:
    group = _add_encoder(parser)
    group.add_argument("--regions", default="auto", help="patches, pooled or exact")
    group.add_argument("--detector", metavar="NAME", help="an object detector, for counts")
    group.add_argument("--fit", metavar="DATA", help="true or labelled pairs to learn from")
    group.add_argument("--labels", metavar="NAME", help="the column that says which are true")
    group.add_argument("--pos-label", metavar="LABEL", help="its label for a true caption")


def _add_judge(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a vision-language model as judge, at seconds an image")
    group.add_argument(
        "--judge",
        nargs="?",
        const=True,
        metavar="MODEL",
        help="a name on huggingface.co, or a folder; without one, the default judge",
    )
    group.add_argument("--judge-url", metavar="URL", help="an OpenAI-compatible server that has it")
    group.add_argument("--judge-key-env", metavar="NAME", help="the variable with the server's key")
    group.add_argument(
        "--judge-extra-body",
        type=_json_object,
        metavar="JSON",
        help="fields to add to each request",
    )
    group.add_argument(
        "--judge-max-concurrent", type=int, metavar="N", help="requests at once; default: 4"
    )
    group.add_argument(
        "--judge-trust-remote-code",
        action="store_const",
        const=True,
        help="run the Python code that comes with a local model",
    )


def _add_encoder(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("the model")
    group.add_argument("--model", help="a name on huggingface.co, or a folder")
    group.add_argument("--parser", metavar="PIPELINE", help="a spaCy pipeline, for other languages")
    group.add_argument("--device", default="auto", help="cpu, cuda or mps")
    group.add_argument("--precision", default="auto", help="float32, bfloat16, float16 or int8")
    group.add_argument("--cache", metavar="FOLDER", help="keep embeddings for later runs")
    return group


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise argparse.ArgumentTypeError(f'write a JSON object, such as {{"seed": 0}}, not {text!r}')
