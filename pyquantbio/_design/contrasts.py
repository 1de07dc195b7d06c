"""From the text of contrasts to their weights, as limma's ``makeContrasts`` reads them."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from pyquantbio._design.matrix import INTERCEPT
from pyquantbio._design.request import Contrasts
from pyquantbio._design.syntax import Call, Node, Operation, parse, shown
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Floats

MOST_CONTRASTS = 200

_NAMED = re.compile(r"([^=`()]+)=(.*)", re.DOTALL)


def read_contrasts(contrasts: Contrasts, names: list[str], kind: str) -> dict[str, Floats]:
    """Each contrast's name, and its weight for each of `names`, which are groups or coefficients (`kind`)."""
    texts = [contrasts] if isinstance(contrasts, str) else contrasts
    texts = list(texts.values()) if isinstance(texts, Mapping) else texts
    if not isinstance(texts, list | tuple) or not texts or not all(isinstance(text, str) for text in texts):
        raise InputError('contrasts= takes text such as "B - A", a list of such, or a dict that names them.')
    check_count(len(texts))
    if isinstance(contrasts, Mapping):
        named = list(zip(map(str, contrasts), texts, strict=True))
    else:
        named = [_named(text, names) for text in texts]
    weights: dict[str, Floats] = {}
    for name, text in named:
        if name in weights:
            raise InputError(f"Two contrasts are named {shown(name)}. Give each its own name.")
        weights[name] = _ContrastReader(text, names, kind).weights()
    return weights


def check_count(count: int) -> None:
    if count > MOST_CONTRASTS:
        raise InputError(
            f"{count:,} contrasts are past the limit of {MOST_CONTRASTS}. Ask for fewer at a time."
        )


def _named(text: str, names: list[str]) -> tuple[str, str]:
    """``"effect = B - A"`` names itself."""
    parts = None if text.strip() in names else _NAMED.fullmatch(text)
    return (parts[1].strip() or parts[2].strip(), parts[2]) if parts else (text.strip(), text)


class _ContrastReader:
    """A value is an array of a weight for each name, and then a constant."""

    def __init__(self, text: str, names: list[str], kind: str) -> None:
        self._text, self._names, self._kind = text.strip(), names, kind
        self._places = {name: place for place, name in enumerate(names)}
        self._counts = Counter(names)

    def weights(self) -> Floats:
        with np.errstate(all="ignore"):
            value = self._value(self._text if self._text in self._names else parse(self._text, "contrast"))
        sizes = np.abs(value[value != 0])
        if not ((sizes > 1e-12) & (sizes < 1e12)).all():
            raise self._error("divides by zero, or has a weight that is too large or too small")
        if value[-1] or not value.any():
            raise self._error(
                f"must be a sum of {self._kind}s with weights. A name that is a number needs backticks"
            )
        return value[:-1]

    def _value(self, node: Node) -> Floats:
        if isinstance(node, float):
            return np.append(np.zeros(len(self._names)), node)
        if isinstance(node, str):
            return self._one(node)
        if isinstance(node, Call):
            raise self._error(f"calls {shown(node.function)}. Put backticks round a name with brackets in it")
        if node.rest[0][0] == ":":
            return self._one(self._joined(node))
        value = self._value(0.0 if node.first is None else node.first)
        for operator, operand in node.rest:
            value = self._combined(value, operator, self._value(operand))
        return value

    def _joined(self, node: Operation) -> str:
        parts = [node.first, *(operand for _, operand in node.rest)]
        if not all(isinstance(part, str) for part in parts):
            raise self._error("has a colon beside a number or a sign. Put backticks round such a name")
        return ":".join(map(str, parts))

    def _one(self, name: str) -> Floats:
        name = INTERCEPT if name == "Intercept" and name not in self._places else name
        if name not in self._places:
            raise unknown(self._kind, name[:200], self._names)
        if self._counts[name] > 1:
            raise self._error(f"is unclear, since two {self._kind}s are named {shown(name)}. Rename a column")
        return np.eye(1, len(self._names) + 1, self._places[name])[0]

    def _combined(self, left: Floats, operator: str, right: Floats) -> Floats:
        if operator in ("+", "-"):
            total = left + right if operator == "+" else left - right
            return np.where(np.abs(total) < 1e-14 * np.abs(left), 0, total)
        if operator in ("*", "/") and not right[:-1].any():
            return left * right[-1] if operator == "*" else left / right[-1]
        if operator == "*" and not left[:-1].any():
            return left[-1] * right
        raise self._error(f"may only add and subtract {self._kind}s, and multiply or divide them by numbers")

    def _error(self, problem: str) -> InputError:
        return InputError(f"The contrast {shown(self._text)} {problem}.")
