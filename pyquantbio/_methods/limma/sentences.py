"""limma's test, for a methods paragraph."""

from pyquantbio._results.wording import FDR_SENTENCE

SENTENCES = {
    "limma": lambda p: (
        f"Each gene was tested for {p['group']} against {p['reference']} by limma's moderated t-test "
        f"(Ritchie et al. 2015). {FDR_SENTENCE}"
    ),
}
