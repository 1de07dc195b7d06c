"""The record of one quality check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """`message` is one plain sentence, and `suspects` are the slides, samples or comparisons in doubt.

    `column` is one of `obs` that the check blames, and `subset` the level of ``by=`` in which it failed.
    """

    ok: bool
    title: str
    message: str
    suspects: tuple[str, ...] = ()
    column: str | None = None
    subset: str | None = None
