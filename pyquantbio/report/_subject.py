"""What a report is about: the leading result, and the samples behind it."""

from dataclasses import dataclass

from anndata import AnnData

from pyquantbio._methods.markers import ranking
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.tested import Tested
from pyquantbio.errors import InputError


@dataclass(frozen=True)
class Subject:
    """`step` made the result. `samples` is `data` itself, unless that holds comparisons."""

    data: AnnData
    step: steps.Step
    samples: AnnData | None
    history: list[steps.Step]

    @classmethod
    def of(cls, result: AnnData, samples: AnnData | None = None) -> "Subject":
        """The latest result in `result`, once it is known not to be stale."""
        if not isinstance(result, AnnData) or not isinstance(samples, AnnData | None):
            raise InputError(
                "A report needs the AnnData that holds the result, not a table or a file's name."
            )
        history = steps.history(result)
        step = next(
            (step for step in reversed(history) if step.name in ranking.STEPS or store.is_test(step)), None
        )
        if step is None:
            raise InputError(
                "There is no result to report in this object. Give what pqb.tl.markers returns, or samples "
                "after pqb.tl.henderson, pqb.tl.limma or pqb.tl.rank_markers."
            )
        is_markers = step.name == "consensus"
        run = "pqb.tl.markers" if is_markers else f"pqb.tl.{step.name}"
        steps.require(result, step.key, run=run, same=["obs", "var"])
        if not is_markers:
            return cls(result, step, result, history)
        source = steps.find(result, "compare")
        if samples is not None and source and not source.saw(samples, "obs"):
            raise InputError("samples= has other rows than these comparisons came from. Give those samples.")
        return cls(result, step, samples, history)

    @property
    def simulated(self) -> bool:
        histories = [self.history, [] if self.samples is None else steps.history(self.samples)]
        return any(history[0].name.startswith("simulate_") for history in histories if history)

    @property
    def tested(self) -> Tested:
        """The result's first test."""
        result = store.read(self.data, self.step.key)
        return Tested(result, *store.chosen(result)[0])

    def latest(self, name: str) -> steps.Step | None:
        """The last step of that name, under any key, if it saw these rows."""
        found = (step for step in reversed(self.history) if step.name == name and step.saw(self.data, "obs"))
        return next(found, None)
