"""The test of gene sets, for a methods paragraph."""

from pyquantbio._results.wording import Params, count

_CAMERA = "(Wu and Smyth 2012), a competitive test with a correlation of 0.01 between genes"
_HOW = {
    "camera": f"limma's camera {_CAMERA}",
    "cameraPR": f"limma's cameraPR {_CAMERA}, on the z-scores of the genes' t statistics",
    "cameraPR on ranks": f"limma's cameraPR {_CAMERA}, on the ranks of the F test's p-values",
    "fry": "limma's fry, the fast form of the self-contained rotation test ROAST (Wu et al. 2010)",
}


def _gene_sets(params: Params) -> str:
    how = ", or where that could not be used by ".join(_HOW[name] for name in _HOW if name in params["tests"])
    return (
        f"Of {count(params['n_sets'], 'gene set')}, {params['n_tested']:,} were tested by {how}. "
        f"{params['matched']} The sets' p-values were adjusted for the false discovery rate within each "
        "contrast (Benjamini and Hochberg 1995)."
    )


SENTENCES = {"gene_sets": _gene_sets}
CITATIONS = {
    "Wu and Smyth 2012": "Camera: a competitive gene set test accounting for inter-gene correlation. Nucleic "
    "Acids Research 40:e133.",
    "Wu et al. 2010": "ROAST: rotation gene set tests for complex microarray experiments. Bioinformatics "
    "26:2176-2182.",
}
