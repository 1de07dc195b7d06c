"""The full mixed model of Zou, Yang and Zhu 2006."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._design import Request
from pyquantbio._design.terms import Names, Terms, gene_of_spot
from pyquantbio._methods.gibbs.chains import LARGEST_RHAT, SMALLEST_ESS, Posterior, sample, summarise
from pyquantbio._methods.gibbs.inputs import GeneValues, experiment_of, log_values, terms_of
from pyquantbio._record import steps
from pyquantbio._results.chosen_genes import Genes, chosen_spots
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.stats.gibbs.effects import Effects
from pyquantbio.stats.gibbs.model import PIN, RESIDUAL, FullModel, with_gene

Kind = Literal["fixed", "random"]


def mixed_model(
    adata: AnnData,
    groupby: str,
    *,
    genes: Genes = None,
    random: Names | None = None,
    groups: Names | None = None,
    replicates: str | None = None,
    treatment: Kind = "fixed",
    interaction: Kind = "random",
    chains: int = 4,
    draws: int | None = None,
    rng: int | np.random.Generator | None = None,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "mixed_model",
    copy: bool = False,
) -> AnnData | None:
    """Fit y = mu + G + A + D + P + T + GA + GD + GT + e over the chosen genes, by Gibbs sampling.

    The mean and the gene are fixed. Array, dye, pin (``var["block"]``) and the gene's interactions with
    array and dye are random. A term that the design cannot identify is dropped. If the latest test had
    the same `groupby`, its model fills in `random`, `groups` and `replicates`.

    Parameters
    ----------
    adata
        Samples, with log expression, or counts, which are scaled for depth and logged. Gaps are allowed.
    groupby
        The treatment: a column of `obs`, or an interaction such as ``"strain:diet"``.
    genes
        `var_names`, a truth value for each gene, or a number of the latest test's best genes. By default,
        those that it found at an FDR of 0.05.
    random
        More random terms, such as the donor, as in ``tl.henderson``. Each also interacts with the gene.
    groups
        The groups whose effects are wanted. Each other group has a fixed mean for each gene, and adds
        nothing to the variance of GT. By default, all but a common reference.
    replicates
        A column of `var` whose equal values are spots of one gene.
    treatment, interaction
        Whether T and GT are ``"fixed"`` or ``"random"``.
    chains
        The number of chains, each with its own start and random numbers.
    draws
        The draws to keep from each chain. By default 500, and up to 4,000 if convergence needs them.
    rng
        A seed or a generator. The seed is recorded either way.
    layer
        The values to fit. By default `X`, as it was before any ``pp.remove_effects``.
    log_base
        The base of log values, where the object does not show it.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. All is in log2, and intervals are central 95% ones. Each spot carries its gene's
    result, or NaN if that was not chosen. ``get.gene_effects`` gives GT as a table.

    ``varm[key + "_effects"]``, ``varm[key + "_effects_sd"]``
        The posterior mean and SD of GT, for each group in ``uns[key]["groups"]``.
    ``varm[key]``
        `effect` and `sd` of G, and `gene`, a number that the spots of a gene share.
    ``uns[key]["variance"]``
        A row for each random term: `mean`, `sd`, `lower`, `upper`, `ess` and `rhat`.
    ``uns[key]["draws"]``
        Those variances, as chains by draws by terms.
    ``uns[key]["shares"]``
        Each term's `variance` in this experiment and its `share` of their sum, from `n_share_genes`
        genes that were not selected for an effect: all of them, or a random sample.
    ``uns[key]["fixed_effects"]``
        The overall mean and any fixed T: `term`, `level`, `mean`, `sd`, `lower` and `upper`.
    ``uns[key]["dropped"]``
        A row for each dropped term, with its `reason`.
    ``uns[key]``
        Also `model` as text, `groupby`, `groups`, `n_genes`, `prior_scale`, `converged` and `seed`.
    """
    key = steps.check_key(key_added)
    _check_options(treatment, interaction, chains, draws)
    logs = log_values(adata, layer, log_base, "tl.mixed_model")
    terms, replicates = terms_of(adata, logs, Request(groupby, groups=groups, random=random), replicates)
    experiment = experiment_of(
        terms, random_treatment=treatment == "random", random_interaction=interaction == "random"
    )
    spots, reads = chosen_spots(adata, genes)
    data = GeneValues(adata, logs, terms, experiment, gene_of_spot(adata, replicates))
    chosen = data.genes_of(spots)
    seed, generator = steps.seeded(rng)

    model = data.model(chosen)
    effects, fair = Effects(model), data.fair_sample(chosen, generator)
    try:
        posterior = overall = sample(model, effects, chains=chains, draws=draws, rng=generator)
        if (fair != chosen).any():
            overall = sample(data.model(fair), None, chains=chains, draws=draws, rng=generator)
    except np.linalg.LinAlgError as error:
        raise InputError(
            "The model fits these values exactly, which leaves no residual variance. Check for constant "
            "genes, and for rows or replicate spots that are copies of each other."
        ) from error

    medians = overall.realised
    facts = {
        "model": _formula(model),
        "groupby": terms.groupby,
        "groups": np.array(terms.tested, dtype=object),
        "n_genes": model.n_genes,
        "variance": posterior.table,
        "draws": posterior.draws,
        "shares": pd.DataFrame({"variance": medians, "share": medians / medians.sum()}, overall.table.index),
        "n_share_genes": int(fair.sum()),
        "fixed_effects": _fixed_effects(effects, terms),
        "dropped": _dropped(model, terms),
        "prior_scale": model.scale,
        "converged": _converged(posterior, overall),
        "seed": seed,
    }
    mean, sd = np.full((2, len(chosen), 1 + len(terms.tested)), np.nan)
    mean[chosen], sd[chosen] = effects.mean, effects.sd
    mean, sd = mean[data.gene], sd[data.gene]
    writes: dict[steps.Slot, Any] = {
        ("varm", key): pd.DataFrame(
            {"effect": mean[:, 0], "sd": sd[:, 0], "gene": data.gene}, adata.var_names
        ),
        ("varm", f"{key}_effects"): mean[:, 1:],
        ("varm", f"{key}_effects_sd"): sd[:, 1:],
        ("uns", key): facts,
    }
    params: dict[str, Any] = {"groupby": terms.groupby, "groups": terms.tested, "random": list(terms.random)}
    params |= {"replicates": replicates, "treatment": treatment, "interaction": interaction}
    run = {"n_genes": model.n_genes, "chains": chains, "draws": draws, "seed": seed}
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "mixed_model",
        key=key,
        params=params | run | {"layer": logs.layer, "log_base": 2**logs.factor},
        reads=[steps.matrix_slot(logs.layer), *reads],
        labels=dict.fromkeys(column for columns in terms.columns.values() for column in columns),
        writes=writes,
    )
    return adata if copy else None


def _check_options(treatment: str, interaction: str, chains: int, draws: int | None) -> None:
    check_choice("kind of term", treatment, ["fixed", "random"])
    check_choice("kind of term", interaction, ["fixed", "random"])
    for name, count, fewest in (("chains", chains, 2), ("draws", 10 if draws is None else draws, 10)):
        if not isinstance(count, int | np.integer) or count < fewest:
            raise InputError(f"{name} must be a whole number of {fewest} or more, not {count!r}.")


def _formula(model: FullModel) -> str:
    experiment = model.experiment
    fixed = ["gene", *[experiment.name] * (not experiment.random_treatment)]
    fixed += [with_gene(experiment.name)] * (not experiment.random_interaction)
    return "y ~ " + " + ".join([*fixed, *(f"(1|{name})" for name in model.names if name != RESIDUAL)])


def _fixed_effects(effects: Effects, terms: Terms) -> pd.DataFrame:
    draws = np.array(effects.fixed)
    levels = ["", *terms.tested][: draws.shape[1]]
    names = {"term": ["mean"] + [terms.groupby] * (len(levels) - 1), "level": levels}
    return pd.DataFrame(
        names | summarise(draws), index=["mean", *(f"{terms.groupby}={x}" for x in levels[1:])]
    )


def _dropped(model: FullModel, terms: Terms) -> pd.DataFrame:
    reasons = {} if terms.technical else dict.fromkeys(["dye", with_gene("dye")], "no slide has two dyes")
    for name, mimics in model.lost.items():
        reasons[name] = f"confounded with {listing(mimics)}" if mimics else "absorbed by the fixed effects"
    if PIN in reasons:
        few = f"only {model.n_across_pins} of the genes can compare pins"
        reasons[PIN] = few if model.n_across_pins else "each gene has one pin"
    interaction = with_gene(terms.groupby)
    if hidden := [name for name, mimics in model.lost.items() if interaction in mimics]:
        warn(f"The design cannot tell {interaction} from {listing(hidden)}, so it includes their effects.")
    reasons = {name: reason for name, reason in reasons.items() if name not in model.names}
    return pd.DataFrame({"reason": list(reasons.values())}, index=list(reasons), dtype=str)


def _converged(*posteriors: Posterior) -> bool:
    names = dict.fromkeys(name for posterior in posteriors for name in posterior.unconverged)
    if names:
        tables = pd.concat([posterior.table for posterior in posteriors])
        warn(
            f"The chains have not converged for {listing(names)}: R-hat is up to {tables['rhat'].max():.3f} "
            f"(at most {LARGEST_RHAT} is wanted) and the effective sample size down to "
            f"{tables['ess'].min():,.0f} (at least {SMALLEST_ESS}). Run again with more draws=."
        )
    return not names
