import ast
import inspect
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


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [("stats", "anndata _data bridge pp tl get pl cli report"), ("bridge", "anndata pp tl get stats")]
    + [(package, "cli report") for package in ("_data", "io", "pp", "tl", "get", "pl", "crosscheck")],
)
def test_imports_point_one_way(package, forbidden):
    for file in (Path(pqb.__path__[0]) / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                roots = {
                    (prefix + alias.name).removeprefix("pyquantbio.").split(".")[0] for alias in node.names
                }
                assert not roots & set(forbidden.split()), file
