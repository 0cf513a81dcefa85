"""A Document as terminal text. Charts are left to the HTML report."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text as RichText

from nidsmith.report.document import Document, Table, Text
from nidsmith.report.wording import cell_text, printable


def plain(text: str, style: str = "") -> RichText:
    """Users' text for the terminal: neither markup nor escape codes take effect."""
    return RichText(printable(text), style)


def to_terminal(document: Document) -> RenderableType:
    return Group(*_parts(document))


def _parts(document: Document) -> Iterator[RenderableType]:
    yield plain(document.title, "bold")
    if document.subtitle:
        yield plain(document.subtitle, "dim")
    for answer in document.answers:
        yield from ("", plain(answer.question, "bold cyan"))
        yield plain(answer.answer)
    for section in document.sections:
        blocks = [block for block in section.blocks if isinstance(block, Text | Table)]
        if blocks and section.title:
            yield from ("", plain(section.title, "bold cyan"))
        for block in blocks:
            if isinstance(block, Text):
                yield plain(block.text, "yellow" if block.warning else "")
            else:
                yield from _table(block)


def _table(table: Table) -> Iterator[RenderableType]:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, numeric in zip(table.headings, table.numeric_columns(), strict=True):
        grid.add_column(plain(heading), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(plain(cell_text(cell)) for cell in row))
    yield ""
    if table.title:
        yield plain(table.title, "italic")
    yield grid
    if table.note:
        yield plain(table.note, "dim")
