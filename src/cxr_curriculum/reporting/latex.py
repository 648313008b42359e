"""Tables as LaTeX, to be `\\input` in a document that loads booktabs and adjustbox."""

from cxr_curriculum.reporting.table_layout import Grid, Layout

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # after a row's end, either would be read as its option
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
    }
)


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _row(cells: list[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"


def _table(grid: Grid, caption: str) -> list[str]:
    alignment = "l" * grid.text_columns + "r" * (len(grid.header) - grid.text_columns)
    return [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _row(grid.header),
        r"\midrule",
        *map(_row, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table*}",
        "",
    ]


def to_latex(layout: Layout) -> str:
    first, *others = layout.grids
    lines = [r"% Needs \usepackage{booktabs,adjustbox}"]
    lines += _table(first, " ".join([f"{layout.title}. {first.caption}. {layout.circumstances}.", *layout.notes]))
    for grid in others:
        lines += _table(grid, f"{layout.title}. {grid.caption}.")
    return "\n".join(lines)
