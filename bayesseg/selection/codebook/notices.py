"""What the user is told of a codebook, and the tables that it refuses as not one row a respondent."""

from collections.abc import Iterator, Sequence

import pandas as pd

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError
from bayesseg.base.notice import Notice
from bayesseg.base.remedies import either, keyword
from bayesseg.base.wording import counted, some
from bayesseg.columns.variable import LAID_OUT, Variable
from bayesseg.data.files.tasks.embedded import has_embedded_design
from bayesseg.data.ids import is_respondent_id, words_of
from bayesseg.data.study import Study

_HOLDS_NO_ANSWERS = {
    "id": "ids",
    "date": "dates",
    "text": "free text",
    "metadata": "the survey software's metadata",
    "constant": "constant",
    "empty": "empty",
}
# A column with so few different values holds codes, such as a customer's class, and names nobody.
_MOST_CODES = 12
# Qualtrics ends the names of the columns that hold tasks with these.
_TASK_SUFFIXES = ("_MAXDIFF", "_CBCONJOINT")


def whole_table_notices(study: Study, variables: Sequence[Variable]) -> Iterator[Notice]:
    """For a table whose columns the user did not choose."""
    guessed = [each for each in variables if not each.stated and each.name not in study.roles.reserved]
    for type, option, what in (
        ("weight", "weights", "a survey weight"),
        ("frequency", "frequency", "a count of respondents"),
    ):
        if names := [
            variable.name for variable in guessed if variable.type == type and variable.role != "basis"
        ]:
            text = (
                f"Left out as {what}, and not applied: {some(names, 20)}. "
                f"To apply it, pass {keyword(option, names[0])}. "
                f"If it is an answer, pass {keyword('types', {names[0]: 'metric'})}."
            )
            # Once one is applied, the others are spares.
            is_spare = getattr(study.roles, option) is not None
            yield Notice(
                "weight_not_applied", text, severity="info" if is_spare else "warning", columns=names
            )
    own = [variable for variable in variables if variable.type not in LAID_OUT]
    if described := [variable.name for variable in own if variable.role == "profile" and variable.family]:
        basis = [variable for variable in own if variable.role == "basis"]
        questions = dict.fromkeys(variable.question or variable.label for variable in basis)
        on = [f"{counted(len(basis), 'column')} ({some(questions, 4)})"] * bool(basis)
        on += ["the tasks"] * bool(study.task_frames)
        text = (
            f"Segmented on {' and '.join(on)}. Kept to describe the segments: {some(described, 4)}. "
            f"To choose otherwise, use {keyword('columns')} or {keyword('codebook')}."
        )
        yield Notice("roles", text, severity="info", columns=described)
    for type, what in _HOLDS_NO_ANSWERS.items():
        if names := [variable.name for variable in guessed if variable.type == type]:
            yield Notice("left_out", f"Left out as {what}: {some(names, 5)}.", severity="info", columns=names)
    if not study.task_frames and _holds_a_design(study.frame):
        text = f"The export holds MaxDiff or conjoint tasks. To segment on them, give the file as {keyword('tasks')}."
        yield Notice("tasks_not_used", text)


def _holds_a_design(frame: pd.DataFrame) -> bool:
    worded = frame.loc[:, [isinstance(name, str) for name in frame.columns]]
    try:
        return any(name.endswith(_TASK_SUFFIXES) for name in worded.columns) or has_embedded_design(worded)
    except DataError:
        return True  # several of them


def refuse_repeated_people(study: Study, excused: Sequence[Name]) -> None:
    """A person's id that nobody named still shows that rows were duplicated, or are orders or tasks."""
    frame = study.frame
    if study.roles.id is not None:
        return
    ids = [name for name in frame.columns if is_respondent_id(name) and frame[name].nunique() > _MOST_CODES]
    repeating = [name for name in ids if not frame[name].dropna().is_unique]
    # A plain "id" beside a customer's numbers the orders.
    has_own_id = any(name not in repeating and words_of(name) not in ("id", "uuid") for name in ids)
    for name in repeating:
        if has_own_id or name in (*excused, *study.roles.design):
            continue
        values = frame[name].dropna()
        orders = either("bayesseg.rfm", "--rfm DATE,AMOUNT")
        raise DataError(
            f"The id {name!r} repeats: {some(values[values.duplicated()].unique())}. Give the data one row a "
            f"respondent. If the rows are orders, sum them up with {orders}; if they are choices, give them as "
            f"{keyword('tasks')}. If each row should count, pass {keyword('types', {name: 'ignore'})}."
        )
