"""A folder for each method, with its fit, its ``sentences`` for a methods paragraph and its ``replay``."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def collected(module: str, table: str) -> dict[str, Any]:
    """The dictionaries called `table` in every method's `module`, as one. No list names the methods."""
    names = [
        f"{__name__}.{folder.name}.{module}" for folder in pkgutil.iter_modules(__path__) if folder.ispkg
    ]
    tables = [getattr(import_module(name), table, {}) for name in names if find_spec(name)]
    return {key: value for each in tables for key, value in each.items()}
