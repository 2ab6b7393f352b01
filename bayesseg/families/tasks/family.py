"""What the specifications of task families share."""

from bayesseg.base.arrays import Name
from bayesseg.base.errors import DataError, Problems
from bayesseg.data.study import Study
from bayesseg.data.table import Table
from bayesseg.families.contract import Family
from bayesseg.families.tasks.rows import refuse_unknown_policy

# Each scale class costs as much as a whole fit without any. Beyond this, a continuous scale is cheaper.
_MOST_SCALES = 10


class TaskFamily(Family):
    """A family that reads one long table."""

    scales: int | str
    table: str | None
    invalid_tasks: str

    @property
    def task_table(self) -> tuple[str | None]:
        return (self.table,)

    def _check_shared_options(self) -> None:
        refuse_unknown_policy(self.invalid_tasks)
        if self.scales == "continuous":
            return
        if self.scales not in range(1, _MOST_SCALES + 1):
            raise DataError(f'scales must be "continuous" or from 1 to {_MOST_SCALES}, not {self.scales!r}.')
        object.__setattr__(self, "scales", int(self.scales))

    def _read_table(self, study: Study, *columns: Name | None) -> Table:
        """The family's table. It must have rows, and those of the `columns` that are not None."""
        located = study.tasks(self.table)
        assert located is not None
        table, _ = located
        with Problems() as problems:
            for name in columns:
                if name is not None:
                    with problems.gather():
                        table.key(name)
        if not len(table):
            raise DataError(f"There are no rows in {table.title}. Check any filter applied to it.")
        return table
