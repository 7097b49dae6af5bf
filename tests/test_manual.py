"""The code in the README and the manual runs, and prints what the pages show.

The blocks of one page run in order, in one namespace, in a folder that holds the user's files.
A ``pycon`` block is a doctest. A ``console`` block runs its commands, and compares what they print.
"""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_sample_images

from structscore.cli import main
from structscore.cli._parser import make_parser

ROOT = Path(__file__).parents[1]
# extending.md changes the package, so test_extending.py runs it on a copy.
PAGES = {
    page.name: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if page.name != "extending.md"
}
BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DECIMAL = re.compile(r" *[-+]?\d+\.\d*(?:e-\d+)? *")  # With the spaces that numpy pads it with.
PAIRS_CSV = """\
image,caption
photos/flower.jpg,An orange flower.
photos/flower.jpg,A blue flower.
photos/temple.jpg,A tower stands among trees.
photos/temple.jpg,There is a tower and a giraffe.
"""


class NearlyEqual(doctest.OutputChecker):
    """Compare words exactly, and decimals within what another CPU or precision can change."""

    def check_output(self, want, got, optionflags):
        # The pages show the working folder as /data, with the slashes of Linux.
        got = re.sub(r"\\+", "/", got.replace(str(Path.cwd()), "/data"))
        words = (DECIMAL.sub("#", text) for text in (want, got))
        shown, found = (list(map(float, DECIMAL.findall(text))) for text in (want, got))
        return super().check_output(*words, optionflags) and all(
            abs(one - other) <= 0.03 + 0.1 * abs(one)
            for one, other in zip(shown, found, strict=True)
        )


def split(command):
    return shlex.split(command.replace("\\\n", " "), comments=True)


def shell(command):
    program, *arguments = split(command)
    if program == "cat":
        print(Path(*arguments).read_text(encoding="utf-8"))
    else:
        assert (program, main(arguments)) == ("structscore", 0)


def examples(text):
    """Yield a doctest example for each statement and command, with its line in the page."""
    for block in BLOCK.finditer(text):
        (language, code), line = block.groups(), text.count("\n", 0, block.start(2))
        if language == "pycon":
            for example in doctest.DocTestParser().get_examples(code):
                example.lineno += line
                yield example
        elif language == "python":
            yield doctest.Example(f"exec({code!r})", "", lineno=line)
        elif language == "console":
            for command in COMMAND.finditer(code):
                own_line = line + code.count("\n", 0, command.start())
                yield doctest.Example(f"shell({command[1]!r})", command[2], lineno=own_line)


def write_user_files(folder):
    (folder / "photos").mkdir()
    for source, name in zip(load_sample_images().filenames, ["temple", "flower"], strict=True):
        shutil.copy(source, folder / "photos" / f"{name}.jpg")
    (folder / "pairs.csv").write_text(PAIRS_CSV, encoding="utf-8")


@pytest.mark.real_model
@pytest.mark.usefixtures("plots_elsewhere")
@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if any(examples(text))])
def test_a_page_shows_real_output(page):
    write_user_files(Path.cwd())
    test = doctest.DocTest(list(examples(PAGES[page])), {"shell": shell}, page, page, 0, None)
    runner = doctest.DocTestRunner(NearlyEqual(), False, doctest.NORMALIZE_WHITESPACE)
    report = []
    assert not runner.run(test, out=report.append).failed, "".join(report)


def test_commands_that_are_shown_without_output_have_valid_options():
    blocks = [block for text in PAGES.values() for block in BLOCK.findall(text)]
    scripts = "".join(code for language, code in blocks if language == "sh")
    commands = re.findall(r"^structscore ((?:.*\\\n)*.*)", scripts, re.MULTILINE)
    assert commands
    for arguments in map(split, commands):
        assert make_parser().parse_args(arguments).command == arguments[0]


@pytest.mark.parametrize("page", PAGES)
def test_the_rows_of_a_table_are_whole(page):
    for table in re.findall(r"^(?:\|.*\n)+", BLOCK.sub("", PAGES[page]), re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table


def test_a_benchmark_replaces_its_own_tables_in_order(tmp_path):
    write = runpy.run_path(str(ROOT / "benchmarks" / "tables.py"))["write"]
    text = "<!-- a -->\n\n|{}|\n\nProse.\n<!-- b -->\n\n|old|\n\n<!-- a -->\n\n|{}|\n"
    (page := tmp_path / "page.md").write_text(text.format("old|\n|old", "old"))
    write(page, "a", ["|first|\n", "|second|\n"])
    assert page.read_text() == text.format("first", "second")
    with pytest.raises(ValueError, match="zip"):
        write(page, "a", ["|too few|\n"])


@pytest.mark.parametrize(
    ("got", "is_accepted"),
    [("cat 0.85,", True), ("cat 0.9 ,", True), ("cat 0.5,", False), ("dog 0.93,", False)],
)
def test_only_small_changes_of_a_decimal_are_accepted(got, is_accepted):
    assert NearlyEqual().check_output("cat 0.93,", got, 0) is is_accepted
