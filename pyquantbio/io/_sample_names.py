"""One sample's name as different programs write it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_ENDINGS = re.compile(
    r"(?i)([._-]?(Aligned|ReadsPerGene)\.\S*|(^|[._])(quant|abundance|accepted_hits)\.\S*"
    r"|(\.(genes|isoforms)|[._](sort|sorted|markdup|dedup|htseq|featurecounts|counts?))*"
    r"\.(bam|sam|cram|fastq|fq|cel|idat|gpr|raw|mzml|txt|tsv|csv|tab|results|counts?|htseq)(\.(gz|bz2|xz))?)$"
)


def without_path(name: str) -> str:
    """A file's name without its folders and endings, or its folder where every such file has one name."""
    *folders, file = re.split(r"[/\\]", name)
    if not _ENDINGS.search(file):
        return name
    return _ENDINGS.sub("", file) or (folders[-1] if folders else name)


def _before_first_dot(name: str) -> str:
    """Also without the endings that a pipeline made up, as in ``c1.hisat2.bam``."""
    plain = without_path(name)
    return name if plain == name else re.sub(r"\.[A-Za-z][^.]+(\.[A-Za-z][^.]*)*$", "", plain)


def _as_in_r(name: str) -> str:
    """What R's make.names gives."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")


def _without_zeros(name: str) -> str:
    return name.lstrip("0") if name.isdigit() else name


# How a name and a key are rewritten before they are compared, strictest first. make.names is never
# applied to both, since it would take CD4+ for CD4-.
_REWRITINGS: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
    (str, str),
    (str.lower, str.lower),
    (_without_zeros, _without_zeros),
    (without_path, without_path),
    (without_path, lambda key: _as_in_r(without_path(key))),
    (_as_in_r, str),
    (_before_first_dot, without_path),
)


class NameMatcher:
    """Pairs the data's sample names with a sheet's keys, wherever that is one to one."""

    def __init__(self, names: Iterable[str]) -> None:
        distinct = set(names) - {""}
        self._by_form = [_grouped(distinct, rewrite) for rewrite, _ in _REWRITINGS]

    def pairs(self, keys: Iterable[str]) -> dict[str, str]:
        """The key of each name that has one."""
        found: dict[str, str] = {}
        free = set(keys) - {""}
        for by_form, (_, rewrite) in zip(self._by_form, _REWRITINGS, strict=True):
            for form, alike in _grouped(free, rewrite).items():
                names = [name for name in by_form.get(form, ()) if name not in found]
                if len(names) == len(alike) == 1:
                    found[names[0]] = alike[0]
                    free.remove(alike[0])
        return found


def _grouped(names: Iterable[str], rewrite: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[rewrite(name)].append(name)
    return groups
