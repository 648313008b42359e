"""A table for the page: from its layout or, where it has no file of comparisons, from its Markdown file."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

from cxr_curriculum.reporting.tables.layout import Layout
from cxr_curriculum.reporting.tables.paper_layout import readable

_PARSER = MarkdownIt("zero").enable(["heading", "list", "table", "escape"])
PRINTED_WIDTH = 84  # characters that fit across a sheet of paper
_KEYS = ("Group", "Value", "Dataset", "Protocol", "Tested against", "Seed")
_NUMBER = re.compile(r"[-−+]?\d[\d.,]*%?(?:[ *†↑↓⇑⇓].*)?|")


@dataclass
class PrintedGrid:
    caption: str
    rows: list[list[str]] = field(default_factory=list)  # the header first

    @property
    def published(self) -> bool:
        return "published" in self.caption.lower()

    @property
    def numeric(self) -> list[bool]:
        return [all(map(_NUMBER.fullmatch, column[1:])) for column in zip(*self.rows, strict=True)]

    @property
    def is_wordy(self) -> bool:
        """Whether its cells hold intervals or texts, which need wider cards on a phone than a score does."""
        return any(len(cell) > 16 for row in self.rows[1:] for cell in row[1:])

    @property
    def keys(self) -> list[int]:
        """The columns that tell the rows apart."""
        return [at for at, title in enumerate(self.rows[0]) if at == 0 or title in _KEYS]

    @property
    def blocks(self) -> list["PrintedGrid"]:
        """The grid split into blocks that fit a sheet of paper. Each repeats the rows' names."""
        widths = [
            max([8, *(len(cell.partition(" ± ")[0]) for cell in column[1:])]) for column in zip(*self.rows, strict=True)
        ]
        dealt = [self.keys]
        for at in (at for at in range(len(widths)) if at not in self.keys):
            if dealt[-1] != self.keys and sum(widths[each] for each in (*dealt[-1][1:], at)) > PRINTED_WIDTH:
                dealt.append(self.keys)
            dealt[-1].append(at)
        return [PrintedGrid(self.caption, [[row[at] for at in block] for row in self.rows]) for block in dealt]


@dataclass
class PrintedTable:
    title: str = ""
    circumstances: str = ""
    grids: list[PrintedGrid] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _in_words(grid: PrintedGrid) -> PrintedGrid:
    header, *rows = grid.rows
    is_name = [title in ("Setting", "Tested against") for title in header]
    rows = [[readable(cell) if named else cell for cell, named in zip(row, is_name, strict=True)] for row in rows]
    return PrintedGrid(grid.caption, [header, *rows])


def printed_table(layout: Layout) -> PrintedTable:
    """The measured rows of `layout` are in words already."""
    grids = [PrintedGrid(grid.caption, [grid.header, *grid.rows]) for grid in layout.grids]
    grids = [_in_words(grid) if grid.published else grid for grid in grids]
    return PrintedTable(layout.title, layout.circumstances, grids, layout.notes)


def parse_table(file: Path) -> PrintedTable:
    """Read a table's Markdown file into plain text, which the template escapes."""
    table = PrintedTable()
    for opening, token in pairwise(_PARSER.parse(file.read_text(encoding="utf-8"))):
        if token.type == "tr_open":
            table.grids[-1].rows.append([])
        if token.type != "inline":
            continue
        text = "".join(child.content for child in token.children or ())
        if opening.tag == "h1":
            table.title = text
        elif opening.tag == "h2":
            table.grids.append(PrintedGrid(text))
        elif opening.tag in ("th", "td"):
            table.grids[-1].rows[-1].append(text)
        elif table.grids:
            table.notes.append(text)
        else:
            table.circumstances = text
    table.grids = list(map(_in_words, table.grids))
    return table
