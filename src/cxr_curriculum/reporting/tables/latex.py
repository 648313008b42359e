"""A layout as one LaTeX float, to be `\\input` in a document that loads booktabs and graphicx."""

import math
import re
import unicodedata
from dataclasses import replace

from cxr_curriculum.reporting.tables.layout import Grid, Layout

# Estimates in points, for a two-column article. They choose the shape; TeX itself then scales what is still too large.
COLUMN_WIDTH, PAGE_WIDTH = 225, 465
LETTER, SMALL_LETTER, WIDEST_LETTER, COLUMN_GAP = 4.1, 3.7, 10.3, 8
LEAST_SCALE = 0.85  # rather than shrink further, the columns are dealt out to several blocks
PAGE_LINES = 48
NAME_LETTERS, PROSE_LETTERS = 36, 82  # longer cells wrap

# pylatexenc would not do: it leaves `[`, `*` and `--` active, and passes on characters that pdfTeX stops at.
_SYMBOLS = (
    "±pm ×times ≤leq ≥geq ≈approx ≠neq →rightarrow ←leftarrow ↑uparrow ↓downarrow ⇑Uparrow ⇓Downarrow †dagger ‡ddagger "
    "·cdot ΔDelta αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta κkappa λlambda μmu νnu ξxi πpi ρrho σsigma "
    "τtau φphi χchi ψpsi ωomega"
)
_MATHS = {entry[0]: f"\\{entry[1:]}" for entry in _SYMBOLS.split()}
_MATHS |= {"−": "-", "°": r"^\circ", "²": "^2", "³": "^3", "<": "<", ">": ">", "|": "|"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[*`"},  # else an option of the row's end, or half a ligature
    **{character: character for character in "ßæÆøØœŒłŁ–—‘’“”…"},  # every font encoding has these
    **{character: f"${{{command}}}$" for character, command in _MATHS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "$": r"\textup{\symbol{36}}",  # `\$` brings in a bitmap font, unless the class has its own
    '"': "{''}",
    "⁄": "/",
}


def _letter(character: str) -> str:
    """One character as LaTeX. pdfTeX stops at one that its fonts lack, so that is given by its code point."""
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFKD", character)
    if parts[0].isascii() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    if parts != character and not any(map(unicodedata.combining, parts)):
        return "".join(map(_letter, parts))
    return f"{{[}}U+{ord(character):04X}]\\allowbreak{{}}"


def escape(text: str, longest_word: float = math.inf) -> str:
    """Text as LaTeX. A word that is longer than `longest_word` may break anywhere."""
    words = unicodedata.normalize("NFC", text).split()
    escaped = ((r"\allowbreak{}" if len(word) > longest_word else "").join(map(_letter, word)) for word in words)
    return re.sub("-(?=-)", "-{}", " ".join(escaped))


def _parts(cell: str) -> tuple[str, str, str, str]:
    """Split a number's cell into its value, spread, interval and marks."""
    signed = re.sub(r"(?<![\w.])-(?=\d)", "−", cell)
    value, spread, interval, marks = re.findall(r"(.*?)(?: ± 0?(.*?))?(?: \((.*)\))?([↑↓†]*)$", signed)[0]
    return value, spread, interval.replace(" to ", ", "), marks


def _number(cell: str, bold: bool) -> str:
    value, spread, interval, marks = map(escape, _parts(cell))
    detail = rf"\textsubscript{{$\pm${spread}}}" if spread else rf"{{\scriptsize\,[{interval}]}}" if interval else ""
    return (rf"\textbf{{{value}}}" if bold else value) + detail + marks


def _wrap_at(grid: Grid, column: int) -> int:
    return PROSE_LETTERS if column == grid.prose_column else NAME_LETTERS


def _width(grid: Grid, column: int) -> float:
    if column < grid.text_columns:
        longest = max(len(row[column]) for row in (grid.header, *grid.rows))
        return COLUMN_GAP + LETTER * min(longest, _wrap_at(grid, column))
    cells = (_parts(row[column]) for row in grid.rows)
    widths = [
        LETTER * len(value + marks) + SMALL_LETTER * (len(spread + interval) + bool(spread))
        for value, spread, interval, marks in cells
    ]
    return COLUMN_GAP + max(*widths, 1.2 * LETTER * min(len(grid.header[column]), NAME_LETTERS))


def _block(grid: Grid, numbers: range) -> Grid:
    """The grid cut down to its text columns and these `numbers`, without the rows that are then empty."""
    columns = [*range(grid.text_columns), *numbers]
    kept = [at for at, row in enumerate(grid.rows) if grid.prose_column or any(row[column] for column in numbers)]
    return replace(
        grid,
        caption=grid.caption if numbers.start == grid.text_columns else "",
        header=[grid.header[column] for column in columns],
        rows=[[grid.rows[at][column] for column in columns] for at in kept],
        sections=[grid.sections[at] for at in kept] if grid.sections else [],
        best={
            (row, column) for row, at in enumerate(kept) for column, was in enumerate(columns) if (at, was) in grid.best
        },
    )


def _total_width(grid: Grid) -> float:
    return sum(_width(grid, column) for column in range(len(grid.header))) - COLUMN_GAP


def _lines(blocks: list[Grid]) -> int:
    rows = (math.ceil(len(row[0]) / NAME_LETTERS) for block in blocks for row in block.rows)
    return sum(rows) + sum(3 + len(set(block.sections)) for block in blocks)


def _scale(blocks: list[Grid]) -> float:
    return min(1, PAGE_WIDTH / max(map(_total_width, blocks)), PAGE_LINES / _lines(blocks))


def _blocks(grid: Grid) -> list[Grid]:
    """The fewest blocks, of about as many columns each, that fit the page; failing that, those that fit it best."""
    numbers = range(grid.text_columns, len(grid.header))
    choices = []
    for size in dict.fromkeys(math.ceil(len(numbers) / count) for count in range(1, len(numbers) + 1)):
        blocks = (_block(grid, numbers[start : start + size]) for start in range(0, len(numbers), size))
        choices.append([block for block in blocks if block.rows] or [grid])
    return max(choices, key=lambda blocks: min(LEAST_SCALE, _scale(blocks)), default=[grid])


def _text(cell: str, letters: int) -> str:
    if len(cell) <= letters:
        return escape(cell)
    width = round(LETTER * letters)
    return rf"\parbox[t]{{{width}pt}}{{\raggedright\strut {escape(cell, width / WIDEST_LETTER)}\strut}}"


def _alignment(grid: Grid, column: int) -> str:
    """Values of one length align on the left, so that a spread or a mark moves no decimal point."""
    if column < grid.text_columns:
        return "l"
    lengths = {len(_parts(row[column])[0]) for row in grid.rows if row[column]}
    return "l" if len(lengths) == 1 else "r"


def _tabular(grid: Grid) -> list[str]:
    columns = range(len(grid.header))
    alignment = "".join(_alignment(grid, column) for column in columns)

    def across(text: str) -> str:
        letters = max(50, round(_total_width(grid) / LETTER))
        return rf"\multicolumn{{{len(columns)}}}{{@{{}}l@{{}}}}{{\itshape {_text(text, letters)}}} \\"

    lines = [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
    lines += [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}"]
    lines += [across(grid.caption)] if grid.caption else []
    lines += [r"\toprule", " & ".join(_text(name, NAME_LETTERS) for name in grid.header) + r" \\"]
    sections = grid.sections or [""] * len(grid.rows)
    for at, (row, section) in enumerate(zip(grid.rows, sections, strict=True)):
        if at == 0 or section != sections[at - 1]:
            lines += [r"\midrule", across(section)] if section else [r"\midrule"]
        cells = [
            _text(cell, _wrap_at(grid, column))
            if column < grid.text_columns
            else _number(cell, (at, column) in grid.best)
            for column, cell in enumerate(row)
        ]
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}}\par\medskip"]


def to_latex(layout: Layout, name: str) -> str:
    """One float labelled `tab:<name>`, with the grids one above the other and the notes below."""
    blocks: list[Grid] = []
    notes = [f"{layout.circumstances}.", *layout.notes]
    for grid in layout.grids:
        own = _blocks(grid)
        if grid.instead and _lines(blocks + own) > PAGE_LINES:
            notes.append(grid.instead)
        else:
            blocks += own
    narrow = max(map(_total_width, blocks)) <= COLUMN_WIDTH and _lines(blocks) <= PAGE_LINES / 2
    kind, width = ("table", COLUMN_WIDTH) if narrow else ("table*", PAGE_WIDTH)
    longest_word = width / WIDEST_LETTER
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}. Each \resizebox only shrinks what would not fit the page.",
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\caption{{{escape(layout.title, longest_word)}.}}",
        rf"\label{{tab:{re.sub(r'[^A-Za-z0-9_.+-]', '-', name)}}}",
        r"\smallskip",
        r"\resizebox*{!}{\ifdim\totalheight>0.88\textheight 0.88\textheight\else\totalheight\fi}{%",
        r"\begin{minipage}{\linewidth}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        *(line for block in blocks for line in _tabular(block)),
        r"\raggedright\scriptsize",
        *(escape(note, longest_word) for note in notes),
        r"\end{minipage}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"
