"""The methods paragraph, from the recorded steps."""

from dataclasses import dataclass

from pyquantbio._data import layout
from pyquantbio._data.declared import declared
from pyquantbio._methods import collected
from pyquantbio._methods.markers import ranking
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.wording import Params, count, series
from pyquantbio.report._subject import Subject

_CITATIONS = {
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    "Golub et al. 1999": "Molecular classification of cancer: class discovery and class prediction by gene "
    "expression monitoring. Science 286:531-537.",
    "Huang et al. 2008": "A novel application of quantile regression for identification of biomarkers "
    "exemplified by equine cartilage microarray data. BMC Bioinformatics 9:300.",
    "Koenker 2005": "Quantile Regression. Cambridge University Press.",
    "Ritchie et al. 2015": "limma powers differential expression analyses for RNA-sequencing and microarray "
    "studies. Nucleic Acids Research 43:e47.",
    "Robinson and Oshlack 2010": "A scaling normalization method for differential expression analysis of "
    "RNA-seq data. Genome Biology 11:R25.",
    "Robinson et al. 2010": "edgeR: a Bioconductor package for differential expression analysis of digital "
    "gene expression data. Bioinformatics 26:139-140.",
    "Zou, Yang and Zhu 2006": "A robust statistical procedure to discover expression biomarkers using "
    "microarray genomic expression data. Journal of Zhejiang University Science B 7:603-607.",
}
_MOST_GROUPS = 6
_GOLUB = "The data are the training samples of Golub et al. 1999."
_READ_AS = {
    "linear": "The values were read on a linear scale, and transformed to log2(x + 1).",
    "intensities": "Negative intensities were set to zero, and all were transformed to log2(x + 1).",
    "ln": "Natural logarithms were converted to base 2.",
    "log10": "Logarithms to base 10 were converted to base 2.",
}
_SCALED_BY = {
    "own": "the size factors that were given",
    "none": "their totals",
    "TMM": "TMM (Robinson and Oshlack 2010)",
}


@dataclass(frozen=True)
class Methods:
    """A paragraph to adapt for a paper, the works that it cites, and each step's parameters."""

    paragraph: str
    citations: dict[str, str]
    parameters: list[tuple[str, str]]


def methods(subject: Subject) -> Methods:
    """Steps without a sentence here still have their parameters listed."""
    sentences = {"golub": lambda p: _GOLUB, "read_counts": _counted} | collected("sentences", "SENTENCES")
    history = [step for step in subject.history if _bears_on(subject, step)]
    reader = steps.find(subject.data, "compare") or subject.step
    said = ["The data were simulated."] * subject.simulated
    said += filter(
        None, [_READ_AS.get(declared(subject.data if subject.samples is None else subject.samples).scale)]
    )
    for step in history:
        said += _input(subject, step.params) if step.key == reader.key else []
        said += [sentences[step.name](step.params)] if step.name in sentences else []
    versions = dict.fromkeys(f"{name} {v}" for step in history for name, v in step.versions.items())
    paragraph = " ".join([*said, f"The software was {series(list(versions), most=20)}."])
    works = _CITATIONS | collected("sentences", "CITATIONS")
    cited = {work: rest for work, rest in sorted(works.items()) if work in paragraph}
    return Methods(paragraph, cited, [(step.key, _parameters(step)) for step in history if step.params])


def _counted(params: Params) -> str:
    how = [f"strand “{params['strand']}”"] * bool(params["strand"]) + [
        "with transcripts summed to genes"
    ] * bool(params["tx2gene"])
    how += ["scaled for length as tximport does"] * params["length_scaled"]
    return ", ".join([f"Counts were read from the files of {params['program']}", *how]) + "."


def _bears_on(subject: Subject, step: steps.Step) -> bool:
    """Other results in the same object are not this page's."""
    is_result = store.is_test(step) or step.name in ranking.STEPS
    own = step.key if is_result else step.params.get("test_key", subject.step.key)
    return own == subject.step.key


def _input(subject: Subject, params: Params) -> list[str]:
    """What the analysis read, what it did to that before fitting, and how many samples it used."""
    said = [f"The input was {data[0].lower()}{data[1:]}" for data in filter(None, [params.get("data")])]
    if params.get("summed_by"):
        said.append(f"The cells' counts were summed for each combination of {series(params['summed_by'])}.")
    parts = list({shown.part.subset: shown.part for shown in subject.tests}.values())
    if params.get("by"):
        sizes = _span([each.n_rows for each in subject.observed])
        skipped = list(params["skipped"])
        said.append(
            f"Each {params['by']} was analysed by itself, with {sizes} {_row(subject)}s"
            + (f"; {series(skipped, most=12)} could not be tested." if skipped else ".")
        )
    if used := subject.rows_used():
        said.append(f"The analysis used {used[0]}{_by_group(subject)}{_unused(subject)}.")
    if parts and "scaling" in parts[0].facts:
        kept = _span([part.facts["n_expressed"] for part in parts])
        how = (
            "by the filter that was given"
            if params["own_filter"]
            else "by edgeR's filterByExpr (Robinson et al. 2010)"
        )
        method = parts[0].facts["scaling"]
        said.append(
            f"Of {count(subject.n_genes, 'gene')}, {kept} were kept {how}. Library sizes were "
            f"recomputed from those, and scaled by {_SCALED_BY.get(method, f'the {method} method of edgeR')}."
        )
    return said


def _row(subject: Subject) -> str:
    return "cell" if subject.of_cells else "sample"


def _two_colour(subject: Subject) -> bool:
    return subject.samples is not None and layout.has_dyes(subject.samples.obs)


def _span(numbers: list[int]) -> str:
    return " to ".join(f"{number:,}" for number in sorted({min(numbers), max(numbers)}))


def _by_group(subject: Subject) -> str:
    sizes = subject.group_sizes()
    if len(subject.observed) > 1 or _two_colour(subject) or not 1 < len(sizes) <= _MOST_GROUPS:
        return ""
    return f" ({series([f'{size:,} {name}' for name, size in sizes.items()])})"


def _unused(subject: Subject) -> str:
    assert subject.samples is not None
    summed = subject.step.params.get("summed_by")
    left = subject.samples.n_obs - (subject.n_cells() if summed else int(subject.group_sizes().sum()))
    noun = "cell" if summed else "channel" if _two_colour(subject) else _row(subject)
    return f", and left out {count(left, f'other {noun}')}" * (left > 0)


def _parameters(step: steps.Step) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in step.params.items())
