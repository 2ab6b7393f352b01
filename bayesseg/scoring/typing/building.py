"""`typing_tool`: checks what was asked, and builds the tool."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesseg.base import limits
from bayesseg.base.arrays import Array, Name, canonical
from bayesseg.base.errors import DataError
from bayesseg.base.notice import issue
from bayesseg.base.options import listed, whole_number
from bayesseg.base.threads import threads
from bayesseg.base.wording import counted, some
from bayesseg.data.study import Study
from bayesseg.results.scorer import read_study, score_study
from bayesseg.results.segmentation import Segmentation, unmerged, without_respondents
from bayesseg.scoring.typing.candidates import survey_questions
from bayesseg.scoring.typing.design import telling_pairs
from bayesseg.scoring.typing.panel import Panel
from bayesseg.scoring.typing.picks import Studied, pick_models
from bayesseg.scoring.typing.planner import MOST_QUESTIONS, Brief, Planner
from bayesseg.scoring.typing.questions import Closed
from bayesseg.scoring.typing.task_pool import MOST_PLACES, Profiles, TaskPool
from bayesseg.scoring.typing.tool import TypingTool
from bayesseg.scoring.typing.validation import cross_validate

_FEWEST_RESPONDENTS = 20


def typing_tool(
    fit: Segmentation,
    *,
    questions: int,
    include: Iterable[Name] = (),
    exclude: Iterable[Name] = (),
    candidates: Iterable[Name] | None = None,
    new_tasks: int | None = None,
    task_size: int | None = None,
    adaptive: bool = False,
    longest: int | None = None,
    folds: int = 5,
    data: Any = None,
    tasks: Any = None,
    seed: int = 0,
) -> TypingTool:
    """The few questions that best recover the segments, and a rule that assigns people from them.

    Survey questions are chosen among the columns. For a MaxDiff or choice model, new tasks are designed.

    Parameters
    ----------
    fit
        Any segmentation.
    questions
        How many to ask. A task counts as one.
    include, exclude
        Columns that must be asked, and columns that must not.
    candidates
        The columns to choose from, in the model or not. By default, all that the segments rest on.
    new_tasks
        How many of the questions are tasks. By default the best number; 0 gives a survey alone.
    task_size
        The number of items or alternatives in a new task. By default, as in the study.
    adaptive
        Keep a larger bank, from which `TypingTool.next_question` picks each person's questions in turn.
    longest
        How far the table of accuracy against length runs. By default to 10, or a little past `questions`.
    folds
        Of the cross-validation, each of which chooses its questions anew.
    data, tasks
        The respondents to learn from, with the model's columns and weights. By default, the fitted ones.
    seed
        For the folds, the search for tasks and their simulated answers.
    """
    if not isinstance(fit, Segmentation):
        raise DataError(f"typing_tool takes a segmentation, such as search.best, not a {type(fit).__name__}.")
    if fit.k < 2:
        raise DataError("There is only one segment, so there is nothing to tell apart. Fit k = 2 or more.")
    length = whole_number(questions, "questions", 1, MOST_QUESTIONS)
    longest = whole_number(
        min(max(length + 2, 10), MOST_QUESTIONS) if longest is None else longest,
        "longest",
        length,
        MOST_QUESTIONS,
    )
    folds, seed = (
        whole_number(folds, "folds", 2, _FEWEST_RESPONDENTS),
        whole_number(seed, "seed", 0, 2**63 - 1),
    )
    new_tasks = None if new_tasks is None else whole_number(new_tasks, "new_tasks", 0, MOST_QUESTIONS)
    task_size = None if task_size is None else whole_number(task_size, "task_size", 2, MOST_PLACES)

    # A merged segment may join opposites, which no single sum of points could recognise.
    source, joining = unmerged(fit)
    study = _respondents(fit, data, tasks)
    include = tuple(dict.fromkeys(listed(include)))
    survey = survey_questions(source, study, _names(fit, study, candidates, include, listed(exclude)))
    numbers = {question.name: number for number, question in enumerate(survey)}
    if idle := [name for name in include if name not in numbers]:
        raise DataError(f"include= names {some(idle)}, which is constant or empty. Leave it out.")
    with threads():
        scored = study if data is None and tasks is None else read_study(source, data, tasks)
        # Without its respondents, so that a method that remembers them treats them as it will new people.
        membership = score_study(without_respondents(source), scored)
        panel = Panel.of(study, survey, membership, joining, seed)
        if scored is study:
            panel = replace(panel, fitted_shares=source.shares)
        if len(panel) < _FEWEST_RESPONDENTS:
            raise DataError(
                f"A typing tool needs {_FEWEST_RESPONDENTS} respondents or more, not {len(panel)}."
            )
        models = [] if new_tasks == 0 else pick_models(source, study)
        pools = _pools(models, study, joining, task_size, seed)
        brief = Brief(length, longest, tuple(numbers[name] for name in include), pools, new_tasks, seed)
        brief = _feasible(brief, len(survey), task_size, adaptive)
        planner = Planner(panel, brief)
        card = planner.bank() if adaptive else planner.scorecard(length, final=True)
        fixed, adapted = cross_validate(panel, brief, planner, folds, adaptive)
        others = [] if adaptive else [card if n == length else planner.scorecard(n) for n in brief.lengths]
    usual = study.scoring_roles([*(each.name for each in card.survey), *fit.task_columns]).usual
    tool = TypingTool(
        roles=replace(study.roles, weights=None, frequency=None, usual=usual),
        shares=panel.shares @ joining,
        names=fit.names,
        warnings=(),
        study=None,
        probabilities=None,
        card=card,
        parts=tuple(pool.model for pool in pools),
        length=length,
        forced=len(include),
        validation=adapted or fixed,
        fixed_validation=fixed if adaptive else None,
        selections=tuple((tuple(each.name for each in own.survey), len(own.tasks)) for own in others),
    )
    tool = replace(tool, warnings=_cautions(tool))
    issue([*([] if scored is study else scored.notes), *tool.warnings])
    return tool


def _respondents(fit: Segmentation, data: Any, tasks: Any) -> Study:
    if data is not None or tasks is not None:
        return Study.assemble(data, tasks, fit.roles, per_person=fit.columns)
    if fit.study is None:
        raise DataError("This result holds no respondents to learn from. Pass them as data= and any tasks=.")
    return fit.study.keeping()


def _names(
    fit: Segmentation, study: Study, candidates: Any, include: Sequence[Name], exclude: Sequence[Name]
) -> list[Name]:
    names = dict.fromkeys([*(fit.columns if candidates is None else listed(candidates)), *include])
    limits.check(len(names), limits.COLUMNS, "Candidate questions", "Choose fewer.")
    if both := [name for name in include if name in exclude]:
        raise DataError(f"Column {some(both)} is in both include= and exclude=. Choose one.")
    if unknown := [name for name in exclude if name not in names and name not in study.people]:
        raise DataError(
            f"exclude= names {some(unknown)}, which is not among the columns. Check the spelling."
        )
    if reserved := [name for name in names if name in study.roles.reserved]:
        raise DataError(f"Column {some(reserved)} is the id or a weight, and no question. Leave it out.")
    return canonical([name for name in names if name not in exclude])


def _pools(
    models: Sequence[Studied], study: Study, joining: Array, size: int | None, seed: int
) -> list[TaskPool]:
    pairs, rng = telling_pairs(joining), np.random.default_rng([seed, 4])
    pools = (
        TaskPool(model, worlds, Profiles(model, study, answers), size, pairs, rng)
        for model, worlds, answers in models
    )
    return [pool for pool in pools if len(pool.tasks)]


def _feasible(brief: Brief, survey: int, task_size: int | None, adaptive: bool) -> Brief:
    """With lengths that run no further than there are questions."""
    length, forced, possible = brief.length, len(brief.forced), brief.possible_tasks
    if not brief.pools and (brief.new_tasks or task_size):
        raise DataError(
            "There is no MaxDiff or choice model to design tasks from. Leave out new_tasks= and task_size=."
        )
    if forced + (0 if adaptive else brief.new_tasks or 0) > length:
        asked = f"{counted(forced, 'question')} in include=" + f" and {brief.new_tasks} tasks" * bool(
            brief.new_tasks
        )
        raise DataError(f"There is no room for {asked} in a tool of {length}. Raise questions=.")
    if (brief.new_tasks or 0) > possible:
        raise DataError(f"Only {counted(possible, 'different task')} can be made. Lower new_tasks=.")
    if length > (available := survey + (brief.new_tasks or possible)):
        raise DataError(
            f"questions={length} is more than the {counted(available, 'usable question')} to choose from. "
            "Ask for fewer, or add columns with candidates=."
        )
    return replace(brief, longest=min(brief.longest, available if adaptive else survey + possible))


def _cautions(tool: TypingTool) -> tuple[str, ...]:
    found, at = [], tool.curve.loc[tool.length]
    if tool.accuracy < tool.baseline + 2 * at["se"]:
        found.append(
            f"The tool is right {tool.accuracy:.0%} of the time, and putting everyone in the largest segment "
            f"{tool.baseline:.0%}. Ask more questions, or other ones."
        )
    elif weak := [name for name, accuracy in tool.by_segment["accuracy"].items() if accuracy < 0.5]:
        found.append(f"The tool finds under half of segment {some(weak, 10)}. More questions may help.")
    if tool.adaptive and at["fixed"] > tool.accuracy + 0.01:
        found.append(
            f"A fixed tool of this length is more accurate, at {at['fixed']:.0%}. Leave adaptive= out."
        )
    if ticks := [each.name for each in tool.card.survey if isinstance(each, Closed) and each.skippable]:
        found.append(f"In an adaptive tool a blank means not asked. Record an unticked {some(ticks)} as 0.")
    return tuple(found)
