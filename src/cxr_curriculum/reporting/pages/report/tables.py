"""A table as its Markdown file prints it, so that the page can show any table and never differs from the file."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("zero").enable(["heading", "list", "table", "escape"])
PRINTED_WIDTH = 84  # characters that fit across a sheet of paper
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
    def blocks(self) -> list["PrintedGrid"]:
        """The grid split into blocks that fit a sheet of paper. Each repeats the rows' names."""
        widths = [
            max([8, *(len(cell.partition(" ± ")[0]) for cell in column[1:])]) for column in zip(*self.rows, strict=True)
        ]
        dealt: list[list[int]] = [[0]]
        for at in range(1, len(widths)):
            if len(dealt[-1]) > 1 and sum(widths[each] for each in (*dealt[-1][1:], at)) > PRINTED_WIDTH:
                dealt.append([0])
            dealt[-1].append(at)
        return [PrintedGrid(self.caption, [[row[at] for at in block] for row in self.rows]) for block in dealt]


@dataclass
class PrintedTable:
    title: str = ""
    circumstances: str = ""
    grids: list[PrintedGrid] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def parse_table(markdown: str) -> PrintedTable:
    """Read a table's Markdown file into plain text, which the template escapes."""
    table = PrintedTable()
    for opening, token in pairwise(_PARSER.parse(markdown)):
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
    return table
