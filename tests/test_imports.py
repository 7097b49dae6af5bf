"""Importing is light, imports point one way, and packages import only what the others offer."""

import ast
import re
import subprocess
import sys
from configparser import ConfigParser
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from inspect import ismodule
from pathlib import Path

import pytest

import structscore

ROOT = Path(structscore.__file__).parent
# Each may import only from those before it.
LAYERS = [
    "samples",
    "text",
    "edits",
    "encoders",
    "regions",
    "evidence",
    "heads",
    "metrics",
    "scoring",
    "search",
    "inspection",
    "datasets",
    "cli",
]
ENTRY_POINTS = {"__init__.py", "__main__.py"}
MODULES = sorted(
    name
    for path in ROOT.rglob("*.py")
    if (name := path.relative_to(ROOT).as_posix()) not in ENTRY_POINTS
)


@cache
def sources():
    return {module: (ROOT / module).read_text(encoding="utf-8") for module in MODULES}


def layer_of(module):
    return Path(module).with_suffix("").parts[0]


def imports_in(module, source):
    """Return the dotted name of all that a module imports, as lists."""
    package = ".".join(["structscore", *Path(module).parent.parts])
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
    return [name.split(".") for name in names]


def forbidden_imports(module, source):
    """Return the parts of structscore that a module imports and may not."""
    parts, layer = imports_in(module, source), layer_of(module)
    imported = {p[1] if len(p) > 1 else p[0] for p in parts if p[0] == "structscore"}
    allowed = [] if layer.startswith("_") else LAYERS[: LAYERS.index(layer) + 1]
    return {name for name in imported if name not in allowed and not name.startswith("_")}


def unoffered_imports(module, source):
    """Return what a module imports of another package that is in none of its two lists."""
    found = set()
    for top, *parts in imports_in(module, source):
        if top == "structscore" and parts[1:] and parts[0] in set(LAYERS) - {layer_of(module)}:
            *home, name = parts
            is_door = home[1:] in ([], ["_api"])
            if not (is_door and name in import_module(".".join([top, *home])).__all__):
                found.add(".".join(parts))
    return found


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, structscore, structscore.metrics, structscore.cli._commands;"
        "print(sorted({'torch', 'transformers', 'spacy', 'nltk'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_metadata_takes_its_version_from_the_package():
    (config := ConfigParser()).read(ROOT.parent / "setup.cfg", encoding="utf-8")
    assert config["metadata"]["version"] == "attr: structscore.__version__"
    assert re.fullmatch(r"\d+\.\d+\.\d+", structscore.__version__)


@pytest.mark.parametrize("package", LAYERS[:-1])
def test_only_documented_names_are_exported(package):
    module = import_module(f"structscore.{package}")
    names = {n for n in dir(module) if n[0] != "_" and not ismodule(getattr(module, n))}
    assert names == set(module.__all__)
    reference = (ROOT.parent / "docs" / "api.rst").read_text(encoding="utf-8")
    listed = set(re.findall(r"py:data:: (\S+)", reference))
    for section in reference.split(".. currentmodule:: ")[1:]:
        home = section.split()[0]
        listed |= {f"{home}.{name}" for name in re.findall(r"(?m)^   ([\w.]+)$", section)}
    unlisted = {name for name in names if f"{module.__name__}.{name}" not in listed}
    assert {name for name in unlisted if f"structscore.{name}" not in listed} == set()


def test_packages_import_only_from_those_above():
    found = {module: forbidden_imports(module, text) for module, text in sources().items()}
    assert "metrics/_scorers.py" in found
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "source", "expected"),
    [
        ("text/_a.py", "from ..samples import x; from .._once import y; from . import z", set()),
        ("text/_a.py", "def f():\n    from ..scoring._b import x", {"scoring"}),
        ("text/__init__.py", "from .. import metrics", {"metrics"}),
        ("text/_a.py", "import structscore.search, structscore", {"search", "structscore"}),
        ("_once.py", "from .samples import x", {"samples"}),
    ],
)
def test_each_form_of_import_is_seen(module, source, expected):
    assert forbidden_imports(module, source) == expected


def test_no_modules_import_each_other_in_a_circle():
    files = {("structscore", *Path(module).with_suffix("").parts): module for module in MODULES}
    graph = {}
    for module, text in sources().items():
        # An import names either a module or something inside one.
        names = [tuple(n) for name in imports_in(module, text) for n in (name, name[:-1])]
        graph[module] = {files[name] for name in names if name in files}
    assert "heads/_matching.py" in graph["heads/_module.py"]
    TopologicalSorter(graph).prepare()  # Raises a CycleError that lists the circle.


def test_packages_import_only_what_the_others_offer():
    found = {module: unoffered_imports(module, text) for module, text in sources().items()}
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from ..samples import make_pairs; from ..samples._api import Picture", set()),
        ("from ._records import encode; from .._once import load_once", set()),
        ("from ..samples._identity import Picture", {"samples._identity.Picture"}),
        ("from ..samples import _identity", {"samples._identity"}),
        ("from ..scoring._api import copy", {"scoring._api.copy"}),
        ("import structscore.encoders.families", {"encoders.families"}),
    ],
)
def test_each_way_round_an_interface_is_seen(source, expected):
    assert unoffered_imports("search/_a.py", source) == expected
