"""Tables as Markdown, padded so that they also read well on a terminal."""

import re

from cxr_curriculum.reporting.tables.layout import Grid, Layout

# Left alone, since they start nothing: an underscore within a word, and `<` before a space.
_SPECIAL = re.compile(r"[\\`\[\]|~$&>#*]|<(?! )|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _grid(grid: Grid) -> str:
    rows = [[escape(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return f"## {escape(grid.caption)}\n\n" + "\n".join(f"| {line} |" for line in lines)


def to_markdown(layout: Layout) -> str:
    notes = "\n".join(f"- {escape(note)}" for note in layout.notes)
    blocks = [f"# {escape(layout.title)}", escape(layout.circumstances), *map(_grid, layout.grids), notes]
    return "\n\n".join(filter(None, blocks)) + "\n"
