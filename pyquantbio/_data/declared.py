"""What a reader, or a recorded step, says about the values in `X`."""

from dataclasses import asdict, dataclass

from anndata import AnnData

from pyquantbio._record import steps

SLOT = "pyquantbio_values"


@dataclass(frozen=True)
class Declared:
    """`scale` is that of the source, or "intensities" for linear values that no sequencer gives."""

    scale: str = ""
    normalized: bool = False


def declare(adata: AnnData, facts: Declared) -> None:
    """Note what the source was. A reader that declares a scale leaves `X` in log2."""
    adata.uns[SLOT] = asdict(facts)


def declared(adata: AnnData) -> Declared:
    facts = adata.uns.get(SLOT, {})
    chosen = any(step.name == "normalize" or step.params.get("normalized") for step in steps.history(adata))
    return Declared(str(facts.get("scale", "")), chosen or bool(facts.get("normalized", False)))
