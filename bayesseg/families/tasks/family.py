"""What the specifications of task families share."""

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import Family
from bayesseg.families.tasks.rows import refuse_unknown_policy

_MOST_SCALES = 10


class TaskFamily(Family):
    """A family that reads one long table."""

    scales: int | str
    table: str | None
    invalid_tasks: str

    @property
    def task_table(self) -> tuple[str | None]:
        return (self.table,)

    def check_options(self) -> None:
        refuse_unknown_policy(self.invalid_tasks)
        if self.scales not in (*range(1, _MOST_SCALES + 1), "continuous"):
            raise DataError(f'scales must be "continuous" or from 1 to {_MOST_SCALES}, not {self.scales!r}.')
        if self.scales != "continuous":
            object.__setattr__(self, "scales", int(self.scales))

    def read_table(self, study: Study, *columns: Name | None) -> Table:
        """The table, which must have rows and those of these `columns` that are not None."""
        found = study.tasks(self.table)
        assert found is not None
        with Problems() as problems:
            for name in (name for name in columns if name is not None):
                with problems.gather():
                    found[0].key(name)
        if not len(found[0]):
            raise DataError(f"There are no rows in {found[0].title}. Check any filter applied to it.")
        return found[0]
