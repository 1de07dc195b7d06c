"""Sphinx's settings. ./run docs builds the site."""

from pyquantbio import __version__

project = "pyquantbio"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
smartquotes = False  # which would turn the two hyphens of a flag into a dash

default_role = "literal"
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_custom_sections = ["Returns"]  # ours are prose and slots, not a list of types
napoleon_use_param = False
toc_object_entries_show_parents = "hide"
