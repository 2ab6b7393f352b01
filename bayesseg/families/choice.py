"""Conjoint and purchase choices: reading them. `choice_model.py` has their likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesseg.data import limits
from bayesseg.data.arrays import Array, Name
from bayesseg.data.errors import DataError, Problems, some
from bayesseg.data.roles import listed
from bayesseg.data.study import Study
from bayesseg.data.tasks import refuse_unknown_policy
from bayesseg.data.terms import Term, aliased
from bayesseg.families.choice_model import NONE, ChoicePart
from bayesseg.families.contract import Family, Learned, canonical


@dataclass(frozen=True)
class Choice(Family, kind="choice"):
    """Choices among alternatives: ``P(j) ∝ exp(attributes of j · the segment's part-worths)``.

    The table has one row per alternative shown. All of a respondent's tasks belong to one segment.

    Parameters
    ----------
    attributes
        Columns that describe an alternative. Text and categorical ones get a part-worth per level, numeric
        ones a slope, and a tuple is an interaction. A row with all of them blank is a None alternative.
    task, chosen
        The columns that number a respondent's tasks, and that mark the chosen row with 1.
    table
        Which table to read, when `tasks` is a dict.
    invalid_tasks
        ``"drop"`` leaves out tasks with several choices, which are otherwise refused.
    """

    attributes: Sequence[Name]
    task: Name = "task"
    chosen: Name = "chosen"
    table: str | None = None
    invalid_tasks: str = "refuse"

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", listed(self.attributes))
        refuse_unknown_policy(self.invalid_tasks)
        if not self.attributes or len(set(self.attributes)) < len(self.attributes):
            raise DataError("Choice needs at least one attribute, each named once.")
        if self.chosen in self.attributes:
            raise DataError(f"Column {self.chosen!r} holds the choices. Leave it out of the attributes.")

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.attributes)

    @property
    def task_table(self) -> tuple[str | None]:
        return (self.table,)

    def learn(self, study: Study) -> Learned:
        found, terms = study.tasks(self.table), []
        assert found is not None
        with Problems() as problems:
            for attribute in canonical(self.attributes):
                with problems.gather():
                    terms.append(Term.learn(found[0], attribute))
            for name in (self.task, self.chosen):
                with problems.gather():
                    found[0].key(name)
        width = sum(term.width for term in terms)
        limits.check(width, limits.COEFFICIENTS, "Part-worths per segment", "Use fewer attributes or levels.")
        _refuse_constant([term for term in terms if not term.width])
        unscaled = np.zeros(width + 1), np.ones(width + 1)
        part = ChoicePart(
            self.table, self.task, self.chosen, self.invalid_tasks, tuple(terms), True, *unscaled
        )
        answers = part.encode(study)
        if not answers.design["x"][..., -1].any():
            part = replace(part, none=False)
            answers = replace(answers, design={**answers.design, "x": answers.design["x"][..., :-1]})
        weights = np.ones(len(answers.answer)) if study.weights is None else study.weights[answers.person]
        if not weights.any():
            raise DataError(f"No task has a choice in column {self.chosen!r}. Mark each chosen row with 1.")
        return _scaled(part, answers.design["x"], answers.design["rows"] >= 0, weights), answers


def _scaled(part: ChoicePart, x: Array, shown: Array, weights: Array) -> ChoicePart:
    """The part with each numeric attribute in units of its spread within tasks, which must identify it."""
    terms = [*part.terms, *([NONE] if part.none else [])]
    widths = [term.width for term in terms]
    numeric = np.repeat([term.is_numeric and term is not NONE for term in terms], widths)
    centre = np.zeros(x.shape[-1])
    if part.none:
        # The None constant is then the worth of nothing against an average product, whatever the offsets.
        products = (shown & (x[..., -1] == 0)) * weights[:, None]
        centre = numeric * np.tensordot(products, x, 2) / max(products.sum(), 1e-300)
        x = x - (1 - x[..., -1:]) * centre
    x = (x - x[:, :1]) * shown[..., None]
    share = shown / shown.sum(axis=1, keepdims=True)
    x = (x - share[:, None] @ x) * np.sqrt(share * (weights / weights.sum())[:, None])[..., None]
    gram = x.reshape(-1, x.shape[-1]).T @ x.reshape(-1, x.shape[-1])
    still = np.add.reduceat(gram.diagonal(), np.cumsum(widths) - widths) == 0
    _refuse_constant([term for term, constant in zip(terms, still, strict=True) if constant])
    if collinear := aliased(terms, gram):
        raise DataError(
            f"The attributes {some([term.name for term in collinear], 20)} are collinear within tasks, so their "
            "part-worths cannot be told apart. Leave one out, or join them into one attribute."
        )
    return replace(part, centre=centre, scale=np.where(numeric, np.sqrt(gram.diagonal()), 1.0))


def _refuse_constant(terms: list[Term]) -> None:
    if terms:
        raise DataError(
            f"The attribute {some([term.name for term in terms], 20)} is constant within every task, so choices "
            "say nothing about it. Leave it out; if it describes the respondent, make it a covariate."
        )
