"""A simulated study in the design of Huang et al. 2008, whose own data are not available."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio._runtime.files import PathLike
from pyquantbio.datasets._genepix_files import write_study
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

GROUP = "cartilage"
TISSUES = (
    "bladder", "cerebellum", "kidney", "liver", "lung",
    "lymph node", "muscle", "placenta", "spleen", "testis",
)  # fmt: skip
_BLOCKS_DOWN, _BLOCKS_ACROSS = 4, 4
_SATURATED = 65_535


def simulate_tissues(
    *,
    n_spots: int = 9852,
    n_tissues: int = 10,
    n_markers: int = 36,
    n_depleted: int = 6,
    folder: PathLike | None = None,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate cartilage against other tissues, on two dye-swapped slides each.

    The slides have a curved dye bias, print-tip effects, background, saturation, flagged spots and
    controls. As in the paper, tissues differ more in brighter genes.

    Parameters
    ----------
    n_spots
        Spots on each slide.
    n_tissues
        Tissues besides cartilage, at most ten.
    n_markers
        Planted markers. A third of them are off in every other tissue.
    n_depleted
        Planted genes that are low in cartilage.
    folder
        Also write the study there, as GenePix files and their ``targets.txt``.
    rng
        The seed.

    Returns
    -------
    Raw samples, as `io.read_arrays` gives them, with the truth in ``var["planted"]``: ``marker``,
    ``marker, off elsewhere``, ``depleted`` or ``none``.
    """
    if not 1 <= n_tissues <= len(TISSUES) or not 0 <= 2 * (n_markers + n_depleted) < n_spots:
        raise InputError("Give 1 to 10 tissues, and plant fewer genes than half of the spots.")
    seed, random = steps.seeded(rng)
    var, layout = _spots(n_spots)
    truth, var["planted"] = _expression(random, var["control"].to_numpy(), n_tissues, n_markers, n_depleted)
    rows, slides = [], []
    for index, tissue in enumerate(TISSUES[:n_tissues], start=1):
        for suffix, order in (("a", (index, 0)), ("b", (0, index))):
            array = f"{tissue.replace(' ', '_')}_{suffix}"
            rows += [
                (array, dye, tissue if i else GROUP) for dye, i in zip(("Cy3", "Cy5"), order, strict=True)
            ]
            slides.append(_scan(random, truth[list(order)], var["block"].to_numpy()))
    obs = pd.DataFrame(rows, columns=["array", "dye", "target"], index=[f"{a}_{dye}" for a, dye, _ in rows])
    layers = {name: np.concatenate([slide[name] for slide in slides]) for name in slides[0]}
    adata = AnnData(np.log2(layers["foreground"]), obs=obs, var=var, layers=layers, uns={"layout": layout})
    params = {"n_tissues": n_tissues, "n_markers": n_markers, "n_depleted": n_depleted, "seed": seed}
    steps.commit(adata, "simulate_tissues", params=params, writes={})
    if folder is not None:
        write_study(adata, folder)
    return adata


def _spots(n_spots: int) -> tuple[pd.DataFrame, dict[str, int]]:
    per_block = -(-n_spots // (_BLOCKS_DOWN * _BLOCKS_ACROSS))
    n_columns = int(np.ceil(np.sqrt(per_block)))
    block, place = np.divmod(np.arange(n_spots), per_block)
    control = np.arange(n_spots) % 200 == 199
    ids = [f"SIM{spot:06d}" for spot in range(1, n_spots + 1)]
    names = np.where(control, "blank", [f"gene{spot}" for spot in range(1, n_spots + 1)])
    var = {"id": ids, "name": names, "block": block + 1, "row": place // n_columns + 1}
    layout = {"ngrid_r": _BLOCKS_DOWN, "ngrid_c": _BLOCKS_ACROSS, "nspot_r": -(-per_block // n_columns)}
    frame = pd.DataFrame(var | {"column": place % n_columns + 1, "control": control}, index=ids)
    return frame, layout | {"nspot_c": n_columns}


def _expression(
    random: np.random.Generator, control: np.ndarray, n_tissues: int, n_markers: int, n_depleted: int
) -> tuple[Floats, pd.Categorical]:
    """True log2 levels, tissues by spots, with cartilage first."""
    level = 6 + random.gamma(4, 0.75, len(control))
    spread = 0.1 + 0.05 * (level - 5)
    truth = level + spread * random.standard_t(8, (n_tissues + 1, len(control)))
    truth[:, control] = -np.inf
    chosen = random.choice(np.flatnonzero(~control), n_markers + n_depleted, replace=False)
    off, graded, depleted = np.split(chosen, [n_markers // 3, n_markers])
    truth[0, chosen] = random.uniform(10.5, 13.5, len(chosen))
    for spots, low, high in ((graded, -5, -2.5), (depleted, 2.5, 3.5)):
        gap = random.uniform(low, high, len(spots))
        truth[1:, spots] = truth[0, spots] + gap + random.normal(0, 0.3, (n_tissues, len(spots)))
    truth[:, depleted] -= 3
    truth[1:, off] = -np.inf
    planted = np.full(len(control), "none", object)
    planted[graded], planted[off], planted[depleted] = "marker", "marker, off elsewhere", "depleted"
    return truth, pd.Categorical(planted)


def _scan(random: np.random.Generator, truth: Floats, block: np.ndarray) -> dict[str, np.ndarray]:
    """What the scanner reports for one slide, green then red."""
    n_spots = truth.shape[1]
    printed = random.normal(random.normal(0, 0.2), 0.25, n_spots)
    signal = truth + printed + random.normal(0, 0.12, truth.shape)
    dimness = np.clip(11 - signal.mean(axis=0), -3, 6)
    tip = random.normal(0, 0.05, block.max() + 1)[block]
    signal[1] += random.normal(-0.3, 0.15) - random.uniform(0.015, 0.04) * dimness**2 + tip
    glow = random.uniform(60, 110, (2, 1)) * (1 + 0.3 * np.linspace(0, 1, n_spots))
    foreground = np.exp2(signal) + glow + random.normal(0, 10, truth.shape)
    background = glow + random.normal(0, 5, truth.shape)
    flag = np.where((foreground < 1.25 * background).all(axis=0), -50, 0).astype(np.int16)
    bad = np.flatnonzero(random.random(n_spots) < 0.02)
    flag[bad] = -100
    foreground[:, bad] *= np.exp2(random.normal(0.5, 1, (2, len(bad))))
    return {
        "foreground": np.clip(foreground, 1, _SATURATED).round(),
        "background": background.round(),
        "flag": np.stack([flag, flag]),
    }
