"""The result in plain words."""

from anndata import AnnData

from pyquantbio.report._findings import Words
from pyquantbio.report._of_markers import words_of_markers
from pyquantbio.report._subject import Subject
from pyquantbio.report._test_words import words_of_tests


def summary(result: AnnData, *, key: str | None = None) -> str:
    """The result in a few plain sentences, as the report opens with.

    Parameters
    ----------
    result, key
        As in `write`.
    """
    subject = Subject.of(result, key=key)
    words = words_of(subject)
    simulated = ["These data are simulated."] * subject.simulated
    return " ".join([*simulated, words.finding, *words.details, *words.caveats])


def words_of(subject: Subject) -> Words:
    return words_of_tests(subject) if subject.markers is None else words_of_markers(subject, subject.markers)
