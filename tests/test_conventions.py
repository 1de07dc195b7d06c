import ast
import inspect
from collections import Counter
from pathlib import Path

import pytest

import pyquantbio as pqb

PUBLIC = {
    f"{module}.{name}": getattr(getattr(pqb, module), name)
    for module in ("io", "pp", "tl", "get", "pl", "datasets", "crosscheck", "report")
    for name in getattr(pqb, module).__all__
}
FUNCTIONS = {name: function for name, function in PUBLIC.items() if inspect.isfunction(function)}
CONVENTIONAL = {"copy": False, "layer": None, "log_base": None, "n_jobs": None}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures_follow_the_conventions_and_are_documented(name):
    function = FUNCTIONS[name]
    parameters = inspect.signature(function).parameters
    for option, default in CONVENTIONAL.items():
        if option in parameters:
            assert parameters[option].kind is inspect.Parameter.KEYWORD_ONLY
            assert parameters[option].default is default
    assert [option for option in parameters if option not in function.__doc__] == []


# Each layer may import those below it, and the public packages each other's public names.
LAYERS = [
    "__main__",
    "cli",
    "report",
    "io pp tl get pl datasets crosscheck",
    "_drawing",
    "_methods",
    "_results",
    "_design",
    "_data",
    "_record _tables",
    "_runtime",
    "stats bridge",
    "errors __version__",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
PACKAGE = Path(pqb.__path__[0])
MODULES = {
    file.relative_to(PACKAGE).with_suffix("").parts: ast.parse(file.read_text())
    for file in sorted(PACKAGE.rglob("*.py"))
    if file != PACKAGE / "__init__.py"
}


def imports(tree):
    """Each imported name, as the parts of its whole path."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from ((*node.module.split("."), alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)


OURS = [
    (module, path[1:])
    for module, tree in MODULES.items()
    for path in imports(tree)
    if path[0] == "pyquantbio" and path[1:]
]


def test_imports_point_down_the_layers():
    assert {module[0] for module in MODULES} <= DEPTH.keys()
    assert [(module, path) for module, path in OURS if DEPTH[path[0]] < DEPTH[module[0]]] == []


def test_no_package_imports_anothers_private_files_or_names():
    def is_foreign(module, path):
        return any(part.startswith("_") and module[:n] != path[:n] for n, part in enumerate(path) if n)

    assert is_foreign(("pl", "_tests"), ("get", "_results", "results"))
    assert [(module, path) for module, path in OURS if is_foreign(module, path)] == []


@pytest.mark.parametrize(
    ("package", "forbidden"), [("stats", {"anndata", "bridge"}), ("bridge", {"anndata", "stats"})]
)
def test_the_mathematics_and_the_bridge_stand_alone(package, forbidden):
    for module, tree in MODULES.items():
        if module[0] == package:
            assert not forbidden & {part for path in imports(tree) for part in path[:2]}, module


def test_no_two_classes_share_a_name():
    classes = [node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(classes).items() if count > 1] == []
