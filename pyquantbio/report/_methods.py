"""The methods paragraph, from the recorded steps."""

from dataclasses import dataclass

from pyquantbio._methods import collected
from pyquantbio._record import steps
from pyquantbio._results.wording import series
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
    "Zou, Yang and Zhu 2006": "A robust statistical procedure to discover expression biomarkers using "
    "microarray genomic expression data. Journal of Zhejiang University Science B 7:603-607.",
}
_GOLUB = "The data are the training samples of Golub et al. 1999."


@dataclass(frozen=True)
class Methods:
    """A paragraph to adapt for a paper, the works that it cites, and each step's parameters."""

    paragraph: str
    citations: dict[str, str]
    parameters: list[tuple[str, str]]


def methods(subject: Subject) -> Methods:
    """Steps without a sentence here still have their parameters listed."""
    said = ["The data were simulated."] * subject.simulated
    sentences = {"golub": lambda p: _GOLUB} | collected("sentences", "SENTENCES")
    said += [sentences[step.name](step.params) for step in subject.history if step.name in sentences]
    versions = dict.fromkeys(f"{name} {v}" for step in subject.history for name, v in step.versions.items())
    paragraph = " ".join([*said, f"The software was {series(list(versions), most=20)}."])
    works = _CITATIONS | collected("sentences", "CITATIONS")
    cited = {work: rest for work, rest in sorted(works.items()) if work in paragraph}
    return Methods(
        paragraph, cited, [(step.key, _parameters(step)) for step in subject.history if step.params]
    )


def _parameters(step: steps.Step) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in step.params.items())
