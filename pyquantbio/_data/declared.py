"""What a reader, or a recorded step, says about the values in `X`."""

from dataclasses import dataclass

from anndata import AnnData

from pyquantbio._record import steps

_SLOT = "pyquantbio_values"


@dataclass(frozen=True)
class Declared:
    """`scale` is the source's, or "intensities" for linear values with negatives; empty if none was given."""

    scale: str
    normalized: bool


def declare(adata: AnnData, scale: str) -> None:
    """Note the scale of the source. A reader that does so leaves `X` in log2."""
    adata.uns[_SLOT] = {"scale": scale}


def declared(adata: AnnData) -> Declared:
    chosen = any(step.name == "normalize" or step.params.get("normalized") for step in steps.history(adata))
    return Declared(str(adata.uns.get(_SLOT, {}).get("scale", "")), chosen)
