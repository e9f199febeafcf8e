"""Sphinx's settings for `make docs`."""

import keras_lite
from keras_lite.core import docstrings

project = "keras_lite"
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", "keras_lite", False
templates_path = ["_templates"]
default_role = "literal"  # so that backticks mean in docstrings what they do in Markdown
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_inherit_docstrings = False  # or every layer would repeat `build` and `call`
# Some links lead to files of the repository, which are no pages.
suppress_warnings = ["autosummary.import_cycle", "myst.xref_missing"]

HOMES = docstrings.public(keras_lite)


def is_left_out(app, what, name, item, skip, options):
    """A class stands once, on the first page that exports it, without scikit-learn's additions."""
    if isinstance(item, type) and item in HOMES:
        return HOMES[item].rpartition(".")[0] != app.env.current_document.autodoc_module
    return name.endswith("_request") or None


def setup(app):
    app.connect("autodoc-skip-member", is_left_out)
