"""The table of `cxr compare`: a row for each metric."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.tables.columns import CIRCUMSTANCES, METRICS
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.layout import Grid, Layout, p_value
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.reporting.tables.measured import STAND_IN
from cxr_curriculum.storage import write_csv, write_text

TEST = "The interval and p {basis}, with no correction for the number of metrics."
TWO_FILES = (
    "They hold both models fixed: another seed of either may differ as much. To compare methods, give several files "
    "a side, with the word vs between them."
)


def check_target(target: Path, inputs: list[Path]) -> None:
    if target.suffix.lower() not in (".csv", ".md", ".tex") or target.is_dir():
        raise UserError(f"--out {target}: give a file whose name ends in .csv, .md or .tex.")
    if target.exists() and any(file.exists() and target.samefile(file) for file in inputs):
        raise UserError(f"{target} is one of the files compared, which the table would replace. Give --out another.")


def _title(name: str) -> str:
    metric = name.removesuffix("_unmarked")
    return METRICS.get(metric, metric) + (" without markers" if metric != name else "")


def _cells(figures: dict[str, Any]) -> list[str]:
    values = [f"{figures['a']:.4f}", f"{figures['b']:.4f}", f"{figures['difference']:+.4f}"]
    if (p := figures["p"]) is None:
        return [*values, "", ""]
    return [*values, f"{figures['low']:+.4f} to {figures['high']:+.4f}", p_value(p)]


def _telling_ends(paths: list[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart, since a table is passed on."""
    longest = max(len(path.parts) for path in paths)
    ends = ([str(Path(*path.parts[-count:])) for path in paths] for count in range(1, longest + 1))
    return next(names for names in ends if len(set(names)) == len(set(paths)))


@dataclass(frozen=True)
class Comparison:
    a: list[Path]  # a file for each seed
    b: list[Path]
    metrics: dict[str, dict[str, Any]]  # from `compare_pairs`, like the next
    untested: str | None
    circumstances: dict[str, Any]
    lower_is_better: list[str]

    def _test(self) -> str:
        unit = "patient" if "patients" in self.circumstances else "report"
        if self.untested:
            return f"{self.untested.capitalize()}."
        if len(self.a) == 1:
            return f"{TEST.format(basis=f'come from a paired bootstrap by {unit}')} {TWO_FILES}"
        return "A and B are means over seeds. " + TEST.format(basis=f"cover both seeds and {unit}s")

    def _layout(self) -> Layout:
        rows = [[_title(name), *_cells(figures)] for name, figures in self.metrics.items()]
        grid = Grid("Differences", ["Metric", "A", "B", "Difference", "95% interval", "p"], rows, 1)
        notes = [self._test()]
        notes += [f"{_title(name)} is {each['variant']}." for name, each in self.metrics.items() if "variant" in each]
        notes += [f"For {_title(name)}, lower is better." for name in self.lower_is_better]
        notes += [f"{STAND_IN}."] if self.circumstances.get("labeller") == "rules" else []
        shared = (f"{CIRCUMSTANCES.get(name, name.title())}: {value}" for name, value in self.circumstances.items())
        names = _telling_ends(self.a + self.b)
        a, b = ", ".join(names[: len(self.a)]), ", ".join(names[len(self.a) :])
        return Layout(f"{b} (B) against {a} (A)", "; ".join(shared), [grid], notes)

    def markdown(self) -> str:
        return to_markdown(self._layout())

    def write(self, target: Path) -> None:
        if (suffix := target.suffix.lower()) == ".csv":
            rows = [{"metric": name, **figures, **self.circumstances} for name, figures in self.metrics.items()]
            write_csv(pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col(pl.Float64).round(6)), target)
        else:
            write_text(self.markdown() if suffix == ".md" else to_latex(self._layout(), target.stem), target)
