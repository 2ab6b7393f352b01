"""The result of `typing_tool`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesseg.base.arrays import Array, Name
from bayesseg.base.atomic import replacing
from bayesseg.base.errors import DataError, Problems
from bayesseg.base.notice import issue
from bayesseg.base.wording import counted, some
from bayesseg.data.study import ONLY_TABLE, Study
from bayesseg.data.table import as_frame
from bayesseg.results.display import Summary
from bayesseg.results.segmentation import Segmentation
from bayesseg.scoring.typing.adaptive import next_questions
from bayesseg.scoring.typing.picks import PickModel
from bayesseg.scoring.typing.questions import Question, Task
from bayesseg.scoring.typing.scorecard import Scorecard
from bayesseg.scoring.typing.validation import Validation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TypingTool(Segmentation, kind="typing_tool"):
    """A short questionnaire and its scoring rule: a `Segmentation` that holds no respondents.

    Attributes
    ----------
    length, forced
        How many questions a person answers, and how many of those the user forced in.
    validation, fixed_validation
        The cross-validation; and for an adaptive tool, that of fixed tools beside it.
    selections
        For each length of `curve`, the survey questions of the best tool and its number of tasks.
    """

    card: Scorecard
    parts: tuple[PickModel, ...]
    length: int
    forced: int
    validation: Validation
    fixed_validation: Validation | None
    selections: tuple[tuple[tuple[Name, ...], int], ...]

    @property
    def adaptive(self) -> bool:
        return bool(self.card.chances)

    @property
    def simulated(self) -> bool:
        """Whether `accuracy` rests on simulated answers, as it does if the tool has new tasks."""
        return bool(self.card.tasks)

    @property
    def columns(self) -> tuple[Name, ...]:
        """The survey questions."""
        return tuple(question.name for question in self.card.survey)

    @property
    def task_columns(self) -> tuple[Name, ...]:
        models = [self.parts[number] for number in self._tasks_by_model]
        return tuple(dict.fromkeys(name for model in models for name in model.source.task_columns))

    @property
    def questions(self) -> Any:
        """What to ask: a list of columns or, if there are new tasks, a table ready to field.

        The table has a row for each item or alternative of each task. In a mix, it starts with a row for
        each survey question, named under ``question``.
        """
        if not self.card.tasks:
            return list(self.columns)
        table = pd.concat([self._task_table(task) for task in self.card.tasks], ignore_index=True)
        if self.columns:
            survey = pd.DataFrame({self._spare("question"): pd.Series(self.columns, dtype=object)})
            whole = {name: "Int64" for name in table if table[name].dtype.kind in "iu"}
            table = pd.concat([survey, table.astype(whole)], ignore_index=True)
        return table

    @property
    def points(self) -> pd.DataFrame:
        """What each answer adds to each score. A merged segment keeps a score for each of its parts."""
        rows = [(q.name, label) for q in self.card.questions for label in q.labels]
        index = pd.MultiIndex.from_frame(pd.DataFrame(rows, columns=["question", "answer"], dtype=object))
        return pd.DataFrame(np.concatenate([own[1:] for own in self.card.points]), index, self.score_names)

    @property
    def score_names(self) -> list[Name]:
        segments = self.card.joining.argmax(axis=1).tolist()
        return [
            self.names[s]
            if segments.count(s) == 1
            else f"{self.names[s]} (part {segments[: i + 1].count(s)})"
            for i, s in enumerate(segments)
        ]

    @property
    def accuracy(self) -> float:
        """The share of new people that the tool should get right, in the sense that `basis` gives."""
        return float(np.trace(self._table))

    @property
    def basis(self) -> str:
        """What `accuracy` measures, and how."""
        folds = f"{self.validation.folds}-fold cross-validation, with the questions chosen anew in each fold"
        if not self.simulated:
            return f"Agreement with the full segmentation's assignment, by {folds}."
        basis = "Share put in their true segment, with answers to the new tasks simulated from the model"
        return f"{basis}; survey answers by {folds}." if self.columns else f"{basis}."

    @property
    def baseline(self) -> float:
        """The accuracy of putting everyone in the largest segment."""
        return float(self._table.sum(axis=1).max())

    @property
    def confusion(self) -> pd.DataFrame:
        """The share of each segment (rows) that the tool puts in each segment (columns)."""
        shares = _ratio(self._table, self._table.sum(axis=1, keepdims=True))
        return pd.DataFrame(shares, self.segments, self.segments.rename("typed as"))

    @property
    def by_segment(self) -> pd.DataFrame:
        """Each segment's size, the share typed as it, how much of it is found and how much of that is right."""
        table = self._table
        size, typed, right = table.sum(axis=1), table.sum(axis=0), table.diagonal()
        columns = {
            "size": size,
            "typed": typed,
            "accuracy": _ratio(right, size),
            "precision": _ratio(right, typed),
        }
        return pd.DataFrame(columns, self.segments)

    @property
    def curve(self) -> pd.DataFrame:
        """Accuracy against the number of questions.

        ``agreement`` is with the full segmentation's assignment, and ``recovery`` is of the true segment.
        ``accuracy`` repeats the one that `basis` names, and ``se`` is its sampling error.
        """
        own = self.validation
        accuracy = np.einsum("lss->l", self._tables(own))
        curve = pd.DataFrame({"accuracy": accuracy}, pd.Index(own.lengths, name="questions"))
        curve["se"] = np.sqrt(np.maximum(accuracy * (1 - accuracy), 0) / own.respondents)
        curve["agreement"], curve["recovery"] = (
            np.einsum("lss->l", each) for each in (own.assigned, own.latent)
        )
        if self.fixed_validation is not None:
            return curve.assign(
                simulated=self.simulated, fixed=np.einsum("lss->l", self._tables(self.fixed_validation))
            )
        columns, tasks = zip(*self.selections, strict=True)
        return curve.assign(simulated=np.array(tasks) > 0, tasks=tasks, columns=list(map(list, columns)))

    @property
    def curve_by_segment(self) -> pd.DataFrame:
        """Numbers of questions by segments: the share of each segment that is found."""
        tables = self._tables(self.validation)
        found = _ratio(np.einsum("lss->ls", tables), tables.sum(axis=2))
        return pd.DataFrame(found, pd.Index(self.validation.lengths, name="questions"), self.segments)

    @property
    def _respondents(self) -> Study:
        raise DataError("A typing tool holds no respondents. Use predict or predict_proba on their answers.")

    def _read(self, data: Any, tasks: Any, *, partial: bool = False) -> Study:
        if tasks is not None and (self.card.tasks or data is not None):
            tasks = self._own_tables(tasks) or None
        return super()._read(data, tasks, partial=partial)

    def _with_invalid_tasks(self, policy: str) -> Self:
        parts = (replace(model, source=model.source.with_invalid_tasks(policy)) for model in self.parts)
        return replace(self, parts=tuple(parts))

    def _score(self, study: Study) -> Array:
        return self.card.probabilities(self._scores(study)).T

    def next_question(self, answers: Mapping[Name, Any] | None = None, *, until: float | None = None) -> Any:
        """The column to ask next, or the rows of the next task; None when the interview is over.

        Parameters
        ----------
        answers
            One person's answers so far, by column, with None for a question they skipped. The picks in a task
            go under ``task_1_best`` and ``task_1_worst``, or ``task_1_chosen``.
        until
            Stop early, once a segment has this probability and the forced questions are asked.
        """
        if until is not None and not 0 < until <= 1:
            raise DataError(f"until is a probability, such as 0.9, not {until!r}.")
        scores, asked = self._interviewed(answers or {})
        sure = (
            until is not None
            and asked[: self.forced].all()
            and self.card.probabilities(scores).max() >= until
        )
        if sure or asked.sum() >= self.length:
            return None
        number = (
            next_questions(self.card, scores, asked[:, None], self.forced)[0]
            if self.adaptive
            else asked.argmin()
        )
        question = self.card.questions[number]
        return self._task_table(question) if isinstance(question, Task) else question.name

    def probabilities_after(self, answers: Mapping[Name, Any]) -> pd.Series:
        """One person's probability of each segment, from `answers` as for `next_question`."""
        return pd.Series(self.card.probabilities(self._interviewed(answers)[0])[:, 0], self.segments)

    def to_excel(self, path: str | PathLike[str], *, rows: int = 1000) -> None:
        """Write a workbook whose formulas type one respondent, or a batch of as many `rows`."""
        from bayesseg.scoring.typing.workbook import write_workbook

        write_workbook(self, path, rows)

    def to_sql(
        self, table: Any = "respondents", *, keep: Any = None, path: str | PathLike[str] | None = None
    ) -> str:
        """A query that gives each row's segment and probabilities.

        Parameters
        ----------
        table
            The table of answers: a name, or a tuple such as ``("crm", "survey")``.
        keep
            Its columns to pass through. By default the model's id or, if there is none, the answers.
        path
            A file to write the query to as well.
        """
        from bayesseg.scoring.typing.sql import query

        text = query(self, table, keep)
        if path is not None:
            with replacing(Path(path)) as temporary:
                temporary.write_text(text, encoding="utf-8", newline="")
        return text

    def _describe(self) -> Summary:
        card = self.card
        asked = [some(self.columns, 50)] * bool(self.columns) + [
            counted(len(card.tasks), "new task")
        ] * self.simulated
        heading = (
            f"Typing tool: {counted(self.length, 'question')}{', chosen adaptively from' * self.adaptive} "
            f"({'; '.join(asked)})\n{'Simulated accuracy' if self.simulated else 'Accuracy'} {self.accuracy:.1%}, "
            f"against {self.baseline:.1%} for guessing the largest segment.\n{self.basis}"
        )
        return Summary(heading, self.by_segment, self.warnings)

    @property
    def _table(self) -> Array:
        return self._tables(self.validation)[self.validation.lengths.index(self.length)]

    def _tables(self, validation: Validation) -> Array:
        return validation.latent if self.simulated else validation.assigned

    @property
    def _tasks_by_model(self) -> dict[int, list[Task]]:
        tasks = self.card.tasks
        return {task.model: [each for each in tasks if each.model == task.model] for task in tasks}

    def _spare(self, name: str) -> str:
        """A heading that no column of the task tables has."""
        return f"typing_{name}" if name in self.task_columns else name

    def _task_table(self, task: Task) -> pd.DataFrame:
        part, table = self.parts[task.model].source, task.shown.copy()
        table.insert(0, self._spare("alternative"), np.arange(1, len(table) + 1))
        table.insert(0, part.task, task.name)
        if len(self._tasks_by_model) > 1:
            table.insert(0, self._spare("table"), part.table)
        return table

    def _own_tables(self, tasks: Any) -> dict[str, pd.DataFrame]:
        """The tables that the tool reads, from a dict of them or from one table laid out like `questions`."""
        tables = {}
        for model in (self.parts[number] for number in self._tasks_by_model):
            name, given = model.source.table, tasks
            if isinstance(tasks, Mapping):
                given = next(iter(tasks.values())) if name is None and len(tasks) == 1 else tasks.get(name)
            if given is None:
                continue
            frame = as_frame(given, "tasks")
            if len(self._tasks_by_model) > 1 and not isinstance(tasks, Mapping):
                if self._spare("table") not in frame:
                    raise DataError("The tool has tasks of several tables. Pass tasks= as a dict, by table.")
                frame = frame[frame[self._spare("table")] == name]
            if self._spare("question") in frame and model.source.task in frame:
                frame = frame[
                    frame[model.source.task].notna() | ~frame[self._spare("question")].isin(self.columns)
                ]
            tables[name or ONLY_TABLE] = model.without_follow_ups(frame)
        return tables

    def _scores(self, study: Study) -> Array:
        """Picks come from their long table if there is one, and otherwise from columns beside the answers."""
        people, found, in_columns = study.people, {}, self.card.survey
        evidence = np.zeros((len(self.card.start), len(study)))
        with Problems() as problems:
            for number, tasks in self._tasks_by_model.items():
                model = self.parts[number]
                long = (model.source.table or ONLY_TABLE) in study.task_frames
                if long or not any(name in people for task in tasks for name in task.columns):
                    with problems.gather():
                        evidence += model.evidence(study)
                else:
                    in_columns += tasks
            for question in in_columns:
                with problems.gather():
                    found[question] = question.locate(people)
        if silent := int((~np.any([np.ptp(evidence, axis=0) > 0, *found.values()], axis=0)).sum()):
            people.note(
                f"Without any answer, and given the segments' shares: {counted(silent, 'respondent')}."
            )
        return evidence + self.card.scores(map(found.get, self.card.questions), len(study))

    def _interviewed(self, answers: Mapping[Name, Any]) -> tuple[Array, Array]:
        """One person's scores, and which questions they were asked."""
        questions = self.card.questions
        columns = [name for question in questions for name in question.columns]
        answers = dict(answers)
        if unknown := [name for name in answers if name not in columns]:
            raise DataError(f"The tool has no question {some(unknown)}. It has {some(columns, 20)}.")
        asked = np.array([any(name in answers for name in question.columns) for question in questions])
        given: list[Question] = [question for question, done in zip(questions, asked, strict=True) if done]
        cells = {name: [answers.get(name)] for question in given for name in question.columns}
        study = Study.assemble(
            pd.DataFrame(cells, [1], dtype=object), None, replace(self.roles, id=None), scoring=True
        )
        positions = [question.locate(study.people) if question in given else None for question in questions]
        issue(study.notes)
        return self.card.scores(positions, 1), asked


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
