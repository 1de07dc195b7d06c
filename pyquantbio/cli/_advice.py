"""Messages name options as Python's keywords, and the command line respells them as its flags."""

import ast
import re
import shlex

import click

_TEXT = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LITERAL = rf"{_TEXT}|\[(?:{_TEXT}(?:, )?)*\]|(?:True|False|None)\b|-?\d+(?:\.\d+)?"
# Quoted text is matched too, so that a user's name such as 'by=2' is passed over.
_OPTION = re.compile(rf"(?<!\w){_TEXT}|\b(?P<name>\w+)=(?P<value>{_LITERAL})?")


def with_flags(message: str, command: click.Command) -> str:
    """`message` with each option that `command` has as the words to type."""
    options = {option.name: option for option in command.params if isinstance(option, click.Option)}

    def spell(match: re.Match[str]) -> str:
        if (option := options.get(match["name"])) is None:
            return match[0]
        flag, value = option.opts[-1], match["value"] and ast.literal_eval(match["value"])
        if match["value"] is None or value is True:
            return flag
        if value is False:
            return option.secondary_opts[-1] if option.secondary_opts else f"no {flag}"
        values = ["none"] if value in (None, []) else value if isinstance(value, list) else [value]
        return " ".join(f"{flag} {shlex.quote(str(each))}" for each in values)

    return _OPTION.sub(spell, message)
