"""Importing is light, and imports point one way."""

import ast
import subprocess
import sys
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


def forbidden_imports(module, source):
    """Return the parts of structscore that a module imports and may not."""
    path = Path(module)
    package = ".".join(["structscore", *path.parent.parts])
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
    parts = [name.split(".") for name in names]
    imported = {p[1] if len(p) > 1 else p[0] for p in parts if p[0] == "structscore"}
    layer = path.with_suffix("").parts[0]
    allowed = [] if layer.startswith("_") else LAYERS[: LAYERS.index(layer) + 1]
    return {name for name in imported if name not in allowed and not name.startswith("_")}


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, structscore, structscore.metrics, structscore.datasets;"
        "print(sorted({'torch', 'transformers', 'spacy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("package", LAYERS[:-1])
def test_only_documented_names_are_exported(package):
    module = import_module(f"structscore.{package}")
    names = {n for n, value in vars(module).items() if n[0] != "_" and not ismodule(value)}
    assert names == set(module.__all__)
    reference = (ROOT.parent / "docs" / "api.rst").read_text(encoding="utf-8")
    if f"automodule:: {module.__name__}" not in reference:
        unlisted = {name for name in names if f"{module.__name__}.{name}" not in reference}
        assert unlisted <= set(structscore.__all__)


def test_packages_import_only_from_those_above():
    found = {m: forbidden_imports(m, (ROOT / m).read_text(encoding="utf-8")) for m in MODULES}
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
