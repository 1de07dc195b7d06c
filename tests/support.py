"""What the tests share: a separate stock R, and the real data sets as AnnData."""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from click.testing import CliRunner

from pyquantbio import bridge
from pyquantbio.cli import main

_PRELUDE = """
for (file in list.files(commandArgs(TRUE)[1], "[.]R$", full.names = TRUE)) source(file)
for (name in commandArgs(TRUE)[-1]) {
  assign(name, read.delim(paste0(name, ".in"), check.names = FALSE, stringsAsFactors = FALSE))
}
# Newer versions of limma ignore `span` unless told not to choose their own.
with_span <- function(span, f, ...) {
  fixed <- list(adaptive.span = FALSE)["adaptive.span" %in% names(formals(f))]
  do.call(f, c(list(..., span = span), fixed))
}
give <- function(...) {
  tables <- list(...)
  for (name in names(tables)) {
    table <- as.data.frame(tables[[name]])
    table[] <- lapply(table, function(x) if (is.double(x)) sprintf("%.17g", x) else x)
    write.table(table, paste0(name, ".out"), sep = "\\t", row.names = FALSE, qmethod = "double")
  }
}
"""


def stock_r(code, **tables):
    """Run `code` in a separate Rscript, with R/reference/ sourced and `tables` as data frames.

    The code ends in ``give(name = table, ...)``, and the tables come back as a dict of data frames.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(folder / f"{name}.in", sep="\t", index=False, na_rep="NA")
        (folder / "script.R").write_text(_PRELUDE + code)
        command = [bridge.rscript(), "script.R", bridge.R_FOLDER / "reference", *tables]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {
            file.stem: pd.read_csv(file, sep="\t", float_precision="round_trip", skip_blank_lines=False)
            for file in folder.glob("*.out")
        }


def round_trip(adata, folder):
    """`adata` after a trip through an h5ad file."""
    adata.copy().write_h5ad(folder / "round_trip.h5ad")
    return ad.read_h5ad(folder / "round_trip.h5ad")


def maanova(data, name):
    """The kidney or paigen study in log2, with the design's own Array, Dye and Sample columns."""
    folder = data / f"maanova_{name}"
    values = pd.read_csv(folder / "data.tsv.gz", sep="\t").to_numpy().T
    obs = pd.read_csv(folder / "design.tsv", sep="\t", dtype=str, index_col="column")
    spots = pd.read_csv(folder / "spots.tsv.gz", sep="\t")
    var = pd.DataFrame(
        {
            "id": spots["probeid" if name == "kidney" else "cloneid"].astype(str).to_numpy(),
            "block": spots.groupby(["metarow", "metacol"]).ngroup().to_numpy() + 1,
        },
        index=spots.index.astype(str),
    )
    return ad.AnnData(values if name == "kidney" else np.log2(values), obs=obs, var=var)


def gastro(data):
    """The gastro study, raw: a common reference with dye swaps, and two slides for each patient."""
    folder = data / "gastro_tissues"
    targets = pd.read_csv(folder / "targets.tsv", sep="\t", dtype=str)
    red_reference = (targets["Ref"] == "red").to_numpy()
    patients = targets[["Sample", "Tissue", "Type"]].assign(
        target=targets["Sample"], array=targets["File"], dye=np.where(red_reference, "Cy3", "Cy5")
    )
    references = patients.assign(
        Sample="ref", Tissue="ref", Type="ref", target="ref", dye=np.where(red_reference, "Cy5", "Cy3")
    )
    obs = pd.concat([patients, references])
    obs.index = (obs["array"] + "_" + obs["dye"]).to_numpy()

    def layer(kind):
        tables = [pd.read_csv(folder / f"{role}_{kind}.tsv.gz", sep="\t") for role in ("sample", "reference")]
        return np.hstack(tables).T.astype(float)

    layers = {"foreground": layer("fg"), "background": layer("bg")}
    names = pd.read_csv(folder / "genes.tsv", sep="\t")["GeneName"].astype(str)
    var = pd.DataFrame({"name": names.to_numpy()}, index=names.index.astype(str))
    return ad.AnnData(np.log2(layers["foreground"]), obs=obs, var=var, layers=layers)


def python(code, **options):
    """Run `code` in a new Python, which must succeed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done


def command_line(*arguments):
    """Run the command line in this process."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
