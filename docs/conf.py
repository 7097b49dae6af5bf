"""Sphinx's settings."""

from structscore import __version__

project = "structscore"
author = "The structscore developers"
release = __version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"
smartquotes = False  # Docstrings quote Python strings.
myst_heading_anchors = 3
numpydoc_show_class_members = False
autodoc_typehints = "none"

html_theme = "furo"
html_title = f"structscore {release}"
html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"  # Copy the code without its prompts and output.

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": r"^(?!.*filter_shards).*\.py$",  # Those two need the user's shards.
    "ignore_pattern": r"demo\.py$",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "remove_config_comments": True,
}


def skip_scikit_learn(app, what, name, member, skip, options):
    """Leave the methods that every estimator inherits to scikit-learn's own manual."""
    return skip or str(getattr(member, "__module__", "")).startswith("sklearn")


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learn)
