"""A simulated study as the files that GenePix Pro writes, with its usual 56 columns."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._runtime.files import PathLike
from pyquantbio._runtime.owned_files import replacing

_RECORDS = ("Type=GenePix Results 3", "Wavelengths=635\t532", "Comment=Simulated by pyquantbio")
_PIXELS = 80


def write_study(adata: AnnData, folder: PathLike) -> None:
    """Write a .gpr file for each slide, and ``targets.txt``."""
    slides, targets = layout.slides(adata.obs), adata.obs["target"].to_numpy()
    files = [f"{name}.gpr" for name in slides.names]
    with replacing(folder, "slides") as scratch:
        for file, red, green in zip(files, slides.red, slides.green, strict=True):
            _write_slide(scratch / file, _columns(adata, red, green))
        sheet = pd.DataFrame({"FileName": files, "Cy3": targets[slides.green], "Cy5": targets[slides.red]})
        sheet.to_csv(scratch / "targets.txt", sep="\t", index=False)


def _write_slide(path: Path, columns: dict[str, Any]) -> None:
    header = ["ATF\t1.0", f"{len(_RECORDS)}\t{len(columns)}", *(f'"{record}"' for record in _RECORDS), ""]
    with path.open("wb") as file:
        file.write("\r\n".join(header).encode())
        pl.DataFrame(columns).write_csv(
            file, separator="\t", line_terminator="\r\n", quote_style="non_numeric", float_precision=3
        )


def _columns(adata: AnnData, red: int, green: int) -> dict[str, Any]:
    """The medians and flags are simulated; the other columns follow from them."""
    var = adata.var
    block, row, column = (var[name].to_numpy() for name in ("block", "row", "column"))
    columns: dict[str, Any] = {"Block": block, "Column": column, "Row": row}
    columns |= {"Name": var["name"].tolist(), "ID": var["id"].tolist()}
    across, height, width = (adata.uns["layout"][name] for name in ("ngrid_c", "nspot_r", "nspot_c"))
    columns["X"] = 180 * ((block - 1) % across * (width + 2) + column)
    columns["Y"] = 180 * ((block - 1) // across * (height + 2) + row)
    columns["Dia."] = 100
    net = {}
    for wave, channel in ((635, red), (532, green)):
        spot, around = (adata.layers[name][channel].astype(int) for name in ("foreground", "background"))
        net[wave] = spot - around
        clear = np.clip(100 * net[wave] // around, 0, 100)
        columns |= {f"F{wave} Median": spot, f"F{wave} Mean": spot * 49 // 50 + 1, f"F{wave} SD": spot // 5}
        columns |= {f"F{wave} CV": 20, f"B{wave}": around, f"B{wave} Median": around}
        columns |= {f"B{wave} Mean": around + 2, f"B{wave} SD": around // 4, f"B{wave} CV": 25}
        columns |= {f"% > B{wave}+1SD": clear, f"% > B{wave}+2SD": clear**2 // 100}
        columns[f"F{wave} % Sat."] = 100 * (spot >= 65_535)
    ratio = np.maximum(net[635], 1) / np.maximum(net[532], 1)
    for name in ("Ratio of Medians", "Ratio of Means", "Median of Ratios", "Mean of Ratios"):
        columns[f"{name} (635/532)"] = ratio
    columns |= {"Ratios SD (635/532)": 1.5, "Rgn Ratio (635/532)": ratio, "Rgn R2 (635/532)": 0.9}
    columns |= {"F Pixels": _PIXELS, "B Pixels": 480, "Circularity": 100}
    columns |= {f"Sum of {kind} (635/532)": net[635] + net[532] for kind in ("Medians", "Means")}
    columns["Log Ratio (635/532)"] = np.log2(ratio)
    columns |= {f"F{wave} {kind} - B{wave}": net[wave] for kind in ("Median", "Mean") for wave in net}
    columns |= {f"F{wave} Total Intensity": _PIXELS * columns[f"F{wave} Mean"] for wave in net}
    columns |= {f"SNR {wave}": net[wave] / columns[f"B{wave} SD"] for wave in net}
    return columns | {"Flags": adata.layers["flag"][red], "Normalize": 0, "Autoflag": 0}
