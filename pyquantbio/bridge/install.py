"""Where R and the package's R code are, and what to tell a user who lacks a part."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from pyquantbio.errors import RSetupError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries R/ inside the package; a checkout has it beside the package.
R_FOLDER = _PACKAGE / "R" if (_PACKAGE / "R").is_dir() else _PACKAGE.parent / "R"

_BIOCONDUCTOR = {
    "limma",
    "edgeR",
    "DESeq2",
    "multtest",
    "Biobase",
    "SummarizedExperiment",
    "SingleCellExperiment",
    "S4Vectors",
}
INSTALL_R = (
    "Install it with `sudo apt-get install --no-install-recommends r-bioc-limma r-cran-quantreg` "
    "(Debian, Ubuntu), or from r-project.org."
)
REINSTALL_RPY2 = (
    "Reinstall it with `RPY2_CFFI_MODE=ABI pip install --force-reinstall --no-cache-dir "
    "'rpy2>=3.6.6' 'rpy2-rinterface>=3.6.5,<3.6.6'`, and check that R was built as a shared library."
)


@cache
def r_home() -> Path:
    """R's home, checked here because rpy2 would end the process over a wrong one."""
    home = os.environ.get("R_HOME")
    if not home:
        if not (program := shutil.which("R")):
            raise RSetupError(f"R was not found on the PATH, and R_HOME is not set. {INSTALL_R}")
        lines = subprocess.run([program, "RHOME"], capture_output=True, text=True).stdout.splitlines()
        home = lines[-1] if lines else program
    if not Path(home, "library", "base").is_dir():
        raise RSetupError(
            f"R_HOME is {home}, which holds no R. Unset it, or set it to what `R RHOME` prints."
        )
    return Path(home)


def rscript() -> Path:
    """The Rscript of the same R that the bridge embeds."""
    return r_home() / "bin" / "Rscript"


def missing_package(package: str, reason: str) -> RSetupError:
    """The error for an R package that is absent or will not load."""
    if package in _BIOCONDUCTOR or package.startswith("org."):
        debian, in_r = f"r-bioc-{package.lower()}", f'BiocManager::install("{package}")'
    else:
        debian, in_r = f"r-cran-{package.lower()}", f'install.packages("{package}")'
    return RSetupError(
        f"The R package {package} could not be loaded ({reason}). Install it with "
        f"`sudo apt-get install --no-install-recommends {debian}`, or in R with `{in_r}`."
    )
