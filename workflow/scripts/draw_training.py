"""Draw Table 4's validation curves, and how its runs moved through their curricula."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.plans import Origin, TrainedRow
from cxr_curriculum.reporting.figures.schedule import TRACE_COLUMNS, curriculum_schedule
from cxr_curriculum.reporting.figures.validation import validation_curves
from cxr_curriculum.storage import read_json, read_table


def main(
    rows: list[TrainedRow],
    durations: list[Path],
    validation: list[Path],
    schedule: list[Path],
    seed: int,
    origin: Origin,
) -> None:
    curves = {row.label: [read_table(path) for path in row.curves] for row in rows}
    save_figure(validation_curves(curves, [read_json(path)["steps"] for path in durations], origin), validation)
    traces = {row.label: (row.difficulties, read_table(row.trace, TRACE_COLUMNS)) for row in rows if row.chooses}
    save_figure(curriculum_schedule(traces, seed, origin), schedule)


if __name__ == "__main__":
    run_script(main)
