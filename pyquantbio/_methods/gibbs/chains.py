"""Running a model's chains until they agree, and summing up their draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from pyquantbio._runtime.parallel import one_blas_thread
from pyquantbio._runtime.progress import track
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.gibbs.chain import Chain
from pyquantbio.stats.gibbs.effects import Effects
from pyquantbio.stats.gibbs.model import FullModel

LARGEST_RHAT = 1.01
SMALLEST_ESS = 400

_WARM_UP = (0, 50, 100, 150)  # the sampler is tuned at the end of each stage
_ROUND, _MOST_ROUNDS = 500, 8
# The effects cost time for each gene, and their conditional moments vary little between draws.
_EFFECTS_EVERY = 4


@dataclass(frozen=True)
class Posterior:
    """The variances' `draws` (chains by draws by terms), their summary, and their `realised` medians."""

    draws: Floats
    table: pd.DataFrame
    realised: Floats

    @property
    def unconverged(self) -> list[str]:
        good = (self.table["rhat"] <= LARGEST_RHAT) & (self.table["ess"] >= SMALLEST_ESS)
        return list(self.table.index[~good])


def sample(
    model: FullModel, effects: Effects | None, *, chains: int, draws: int | None, rng: np.random.Generator
) -> Posterior:
    """Take `draws` from each chain, or with None go on in rounds until the chains have converged."""
    running = [Chain(model, stream) for stream in rng.spawn(chains)]
    kept: list[Floats] = []
    realised: list[Floats] = []

    def sweeps(count: int, *, warm_up: bool) -> Iterator[None]:
        for start, end in pairwise(_WARM_UP if warm_up else ()):
            stage = np.empty((chains, end - start, len(model.names)))
            for index in range(end - start):
                stage[:, index] = [chain.step() for chain in running]
                yield
            for chain, own in zip(running, stage, strict=True):
                chain.tune(own if start else own[end // 2 :])
        for index in range(count):
            kept.append(np.array([chain.step() for chain in running]))
            for chain in running if index % _EFFECTS_EVERY == 0 else ():
                realised.append(chain.realised())
                if effects is not None:
                    effects.add(chain)
            yield

    for number in range(1 if draws else _MOST_ROUNDS):
        count, first = draws or _ROUND, number == 0
        what = f"Sampling {model.n_genes:,} genes" + ("" if first else f", round {number + 1}")
        # On matrices this small, BLAS threads only wait for each other: many times slower on a busy machine.
        with one_blas_thread():
            for _ in track(sweeps(count, warm_up=first), what, count + first * _WARM_UP[-1]):
                pass
        variances = np.stack(kept, axis=1)
        posterior = Posterior(variances, _table(variances, model.names), np.median(realised, axis=0))
        if not posterior.unconverged:
            break
    return posterior


def summarise(draws: Floats) -> dict[str, Floats]:
    """The mean, SD and central 95% interval of each column."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "lower": lower, "upper": upper}


def _table(draws: Floats, names: list[str]) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    checks = {
        "ess": array_stats.ess(draws, chain_axis=0, draw_axis=1),
        "rhat": array_stats.rhat(draws, chain_axis=0, draw_axis=1),
    }
    return pd.DataFrame(summarise(np.concatenate(draws)) | checks, index=names)
