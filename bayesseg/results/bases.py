"""How much of each segment answered a question, which decides whether the answers describe it."""

from collections.abc import Iterable

import numpy as np

from bayesseg.base.arrays import Array, Name
from bayesseg.columns.variable import Variable
from bayesseg.data.study import Study

# What a minority of a segment answered says nothing of the rest, who may differ in just that they skipped it.
DESCRIBES_FROM = 0.5
# Fewer than this share is more than stray gaps, and a reader is told the base.
COMPLETE_FROM = 0.9


def answered_share(variable: Variable, answers: Array, weights: Array, membership: Array) -> Array:
    """By segment, the weighted share who gave any of these `answers`, as `Variable.read` returns them."""
    has_answer = ~np.isnan(answers) if variable.levels is None else answers >= 0
    sizes = weights @ membership
    return np.divide((weights * has_answer) @ membership, sizes, out=np.ones(len(sizes)), where=sizes > 0)


def incomplete_questions(study: Study, variables: Iterable[Variable], membership: Array) -> dict[Name, Array]:
    """The `answered_share` of each modelled column that is not complete in every segment."""
    table = study.keeping().people
    weights = np.ones(len(study)) if study.weights is None else study.weights
    shares = {
        variable.name: answered_share(variable, variable.read(table), weights, membership)
        for variable in variables
        if variable.family and variable.name in table and (variable.numeric or variable.levels is not None)
    }
    return {name: share for name, share in shares.items() if share.min() < COMPLETE_FROM}
