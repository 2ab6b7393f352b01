"""Help that lists a command's options under headings."""

from typing import Any

from typer.core import TyperCommand, TyperOption


class GroupedHelp(TyperCommand):
    """Typer groups options only in its boxed help, which cuts long names short on a narrow terminal."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                group = parameter.rich_help_panel if isinstance(parameter, TyperOption) else None
                heading = group or f"{parameter.param_type_name.title()}s"
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)
