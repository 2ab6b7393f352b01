"""A MkDocs hook. ``python notest`` marks a block that the tests skip, and Markdown knows no such fence."""

from typing import Any


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace("```python notest\n", "```python\n")
