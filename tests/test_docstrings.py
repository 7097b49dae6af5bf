"""Every public name has a complete numpydoc docstring, and is in the API reference."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest
from numpydoc.validate import validate

PACKAGES = ["structscore"] + [
    f"structscore.{name}" for name in ("datasets", "inspection", "metrics", "text")
]
# The checks that are left out ask for optional sections, or are matters of layout.
CHECKS = {
    *("GL05", "GL06", "GL07", "GL08"),  # There is a docstring, with known sections in order.
    *("SS01", "SS02", "SS03", "SS06"),  # It begins with a sentence of one line.
    *("PR01", "PR02", "PR03", "PR04", "PR07", "PR10"),  # Each parameter has a type and a text.
    "RT01",  # It says what is returned.
}
# Users get these from a function, and never call their constructors.
RESULTS = {"Data", "Explanation", "Grades"}
PUBLIC = {
    f"{package}.{name}": getattr(import_module(package), name)
    for package in PACKAGES
    for name in import_module(package).__all__
}


def own_methods(cls):
    """Yield the public methods that this library defines, and not scikit-learn or Python."""
    for name, member in inspect.getmembers(cls, inspect.isroutine):
        if not name.startswith("_") and str(getattr(member, "__module__", "")).startswith(
            "structscore"
        ):
            yield name


@pytest.mark.parametrize("path", PUBLIC)
def test_the_docstrings_are_complete(path):
    members = own_methods(PUBLIC[path]) if inspect.isclass(PUBLIC[path]) else []
    errors = [
        f"{name}: {code} {message}"
        for name in [path, *(f"{path}.{member}" for member in members)]
        for code, message in validate(name)["errors"]
        if code in CHECKS and not (code == "PR01" and name.split(".")[-1] in RESULTS)
    ]
    assert not errors, "\n".join(errors)


def test_the_api_reference_lists_every_public_name():
    lines = (Path(__file__).parents[1] / "docs" / "api.rst").read_text(encoding="utf-8").split("\n")
    assert {f"   {path.split('.')[-1]}" for path in PUBLIC} <= set(lines)
