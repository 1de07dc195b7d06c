"""Gene sets in the Broad Institute's GMT format."""

from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import text_files
from pyquantbio.errors import InputError


def read_gmt(path: PathLike) -> dict[str, list[str]]:
    """Read gene sets, such as those of MSigDB or Reactome, for ``tl.gene_sets``.

    Parameters
    ----------
    path
        A GMT file, plain or compressed. Each line has a set's name, a description, and then its genes, with
        tabs between them. It may hold up to 100,000 sets, with 20 million genes in all.

    Returns
    -------
    Each set's name with its genes, in the order of the file. A gene is listed once in a set.
    """
    file = text_files.find(path)
    text = text_files.read_text(file)
    limits.check(text.count("\n"), 2 * limits.GENE_SETS, "lines", file.name)
    limits.check(text.count("\t"), limits.GENES_IN_SETS, "genes in all sets", file.name)
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        # A spreadsheet pads short lines with tabs, and quotes a field that has a comma.
        name, *others = fields = [field.strip().strip('"').strip() for field in line.split("\t")]
        if not any(fields) or name.startswith("#"):
            continue
        if not name or not others:
            raise InputError(
                f"Line {number:,} of {file.name} is no gene set. A GMT line has a name, a description and "
                "then the genes, with tabs between them."
            )
        genes = list(dict.fromkeys(filter(None, others[1:])))
        if set(sets.setdefault(name, genes)) != set(genes):
            raise InputError(f"Line {number:,} of {file.name} has a second set named {name!r}. Rename one.")
    if not any(sets.values()):
        raise InputError(f"{file.name} has no genes. In a GMT file they start in the third column.")
    limits.check(len(sets), limits.GENE_SETS, "gene sets", file.name)
    return sets
