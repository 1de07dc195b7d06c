"""`pyquantbio verify` beside the analysis that it checks, as whole commands on the airway counts."""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.markers import measured

AIRWAY = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"), "airway")
PROGRAM = [sys.executable, "-m", "pyquantbio"]
READING = [AIRWAY / "counts.tsv.gz", "--scale", "counts", "--samples", AIRWAY / "samples.tsv"]

if __name__ == "__main__":
    print("| Method | `test --no-report` | `verify` | Times as long |\n|---|---|---|---|")
    for method, term in (("limma", "--fixed"), ("henderson", "--random"), ("reml", "--random")):
        with tempfile.TemporaryDirectory() as folder:
            model = ["--groupby", "dex", term, "cell", "--method", method]
            test = measured([*PROGRAM, "test", *READING, *model, "--no-report", "-o", folder]).seconds
            verify = measured([*PROGRAM, "verify", folder]).seconds
        print(f"| {method} | {test:.1f} s | {verify:.1f} s | {verify / test:.1f} |", flush=True)
