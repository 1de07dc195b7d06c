"""The small part of R's syntax that formulas and contrasts share. Text becomes a tree, and is never run."""

import re
from dataclasses import dataclass

from pyquantbio.errors import InputError

MOST_CHARACTERS = 10_000
MOST_DEPTH = 20

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? (?![\w.]) )
    | (?P<name> [\w.]+ )
    | `(?P<quoted> [^`]+ )`
    | (?P<sign> \|\| | %in% | [-+*/:^|~(),=] )
    | (?P<other> \S )
    )""",
    re.VERBOSE,
)
# From the loosest to the tightest, as in R.
_OPERATORS = (("|", "||"), ("+", "-"), ("*", "/"), ("%in%",), (":",), ("^",))
_RESERVED = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA"
    r"|NA_(integer|real|complex|character)_|\.\.\.|\.\.[0-9]+|\."
)


@dataclass(frozen=True)
class Call:
    """A function, and its arguments with their names, or ``""`` for none."""

    function: str
    arguments: list[tuple[str, "Node"]]


@dataclass(frozen=True)
class Operation:
    """Operands of one precedence, from left to right. ``-x`` is one without a `first`."""

    first: "Node | None"
    rest: list[tuple[str, "Node"]]


Node = str | float | Call | Operation


def parse(text: str, kind: str) -> Node:
    """The tree of a formula's right side or of a contrast. `kind` says which, in errors."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The {kind} is past the limit of {MOST_CHARACTERS:,} characters. Shorten it.")
    return _Parser(text, kind).whole()


def in_backticks(name: str) -> str:
    """A name as R writes it."""
    plain = re.fullmatch(r"([^\W\d_]|\.(?![0-9]))[\w.]*", name) and not _RESERVED.fullmatch(name)
    return name if plain else f"`{name}`"


def shown(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


class _Parser:
    def __init__(self, text: str, kind: str) -> None:
        self._text, self._kind, self._place, self._depth = text, kind, 0, 0
        found = _TOKEN.finditer(text.rstrip())
        self._tokens = [(str(token.lastgroup), token[str(token.lastgroup)]) for token in found]
        self._tokens += [("end", "")] * 2

    def whole(self) -> Node:
        node = self._chain()
        if self._tokens[self._place][0] != "end":
            raise self._unexpected()
        return node

    def _take(self, *signs: str) -> str:
        kind, text = self._tokens[self._place]
        if kind != "sign" or text not in signs:
            return ""
        self._place += 1
        return text

    def _chain(self, level: int = 0) -> Node:
        if level == len(_OPERATORS):
            return self._operand()
        first, rest = self._chain(level + 1), []
        while operator := self._take(*_OPERATORS[level]):
            rest.append((operator, self._chain(level + 1)))
        return Operation(first, rest) if rest else first

    def _operand(self) -> Node:
        self._depth += 1
        if self._depth > MOST_DEPTH + 1:
            raise InputError(f"The {self._kind} is past the limit of {MOST_DEPTH} nested brackets or signs.")
        node: Node
        if sign := self._take("+", "-"):
            node = Operation(None, [(sign, self._chain(len(_OPERATORS) - 1))])
        elif self._take("("):
            node = self._chain()
            self._close()
        else:
            node = self._word()
        self._depth -= 1
        return node

    def _word(self) -> Node:
        kind, text = self._tokens[self._place]
        if kind not in ("number", "name", "quoted"):
            raise self._unexpected()
        self._place += 1
        if kind == "number":
            return float(text)
        if not self._take("("):
            return text
        arguments = [self._argument()]
        while self._take(","):
            arguments.append(self._argument())
        self._close()
        return Call(text, arguments)

    def _argument(self) -> tuple[str, Node]:
        (kind, name), following = self._tokens[self._place : self._place + 2]
        if kind != "name" or following != ("sign", "="):
            return "", self._chain()
        self._place += 2
        return name, self._chain()

    def _close(self) -> None:
        if not self._take(")"):
            raise self._unexpected()

    def _unexpected(self) -> InputError:
        kind, text = self._tokens[self._place]
        start = f"The {self._kind} {shown(self._text.strip())}"
        if kind == "end":
            return InputError(f"{start} ends too soon. Check its brackets and its last sign.")
        return InputError(
            f"{start} cannot be read at {shown(text)}. Put backticks round a name with spaces or signs in it."
        )
