"""report.html: one page with no script, and nothing to fetch."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import polars as pl

from cxr_curriculum.reporting.figures.canvas import png_of
from cxr_curriculum.reporting.figures.forest import forest
from cxr_curriculum.reporting.pages.html import data_url, templates
from cxr_curriculum.reporting.pages.report.answers import Answer, answers_of, summaries
from cxr_curriculum.reporting.pages.report.cautions import cautions
from cxr_curriculum.reporting.pages.report.examples import example_pictures, example_sets, marked
from cxr_curriculum.reporting.pages.report.glossary import columns_defined, first_used, rows_defined
from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.pages.report.plan import Item, ReportPlan
from cxr_curriculum.reporting.pages.report.provenance import provenance
from cxr_curriculum.reporting.pages.report.tables import parse_table, printed_table
from cxr_curriculum.reporting.tables.disclosure import FEWEST_SHARED
from cxr_curriculum.reporting.tables.layout import whole_set
from cxr_curriculum.reporting.tables.paper_layout import caption
from cxr_curriculum.reporting.tables.plan import COMPARISONS
from cxr_curriculum.reporting.tables.stored import StoredTable

log = logging.getLogger(__name__)

TEMPLATES = Path(__file__).parent / "templates"
_CAPTIONS = {
    "validation_curves": "Each row of Table 4 against the baseline. The dashed line is the curriculum length T.",
    "curriculum_schedule": "A curriculum's competence rises only on the steps that train on it.",
    "difficulty_correlation": "Scores that correlate strongly give nearly the same curriculum.",
    "label_mix": "Short reports are mostly normal, so the length curriculum shifts the classifier's labels.",
    r"extremes_(.+)": r"The easiest and hardest training examples under \1",
    r"(.+)_curve": r"The scores of the table \1 over the values of its grid, with 95% intervals over seeds.",
    r"(.+)_validation": r"The validation curves of the table \1, each row over its baseline.",
    r"(.+)_schedule": r"How the runs of the table \1 moved through their training examples.",
    r".+_figure3": "Scores by reference length, as in GIT-CXR's Figure 3.",
    r".+_figure4": "Generated and reference lengths, as in GIT-CXR's Figure 4.",
    r"attention_(.+)": r"Where \1 looked while it wrote each sentence",
}


def _caption(name: str) -> str:
    return next((match.expand(text) for key, text in _CAPTIONS.items() if (match := re.fullmatch(key, name))), name)


def _present(items: Sequence[Item]) -> list[Item]:
    """The items whose files exist. One that was there at the start is gone while another job rebuilds it."""
    missing = [item for item in items if item.found_digest and not item.path.is_file()]
    for item in missing:
        log.warning("%s is being rebuilt, so the page leaves it out. Ask for the page again afterwards.", item.path)
    return [item for item in items if item not in missing]


def _stored(plan: ReportPlan, items: Sequence[Item]) -> list[StoredTable]:
    """The tables of systems, in the order of the plan. One that an earlier release built has no comparisons."""
    files = {item.name: item.path for item in items if item.path.with_suffix(COMPARISONS).is_file()}
    tables = [
        StoredTable.read(each, files[each.name].with_suffix(".csv")) for each in plan.compared if each.name in files
    ]
    return [
        replace(table, rows=table.rows.filter(pl.col("group").is_null() | pl.col("shareable")))
        if plan.shareable and "group" in table.rows.columns
        else table
        for table in tables
    ]


def _test_sets(tables: Sequence[StoredTable]) -> list[tuple[str, int, int]]:
    """Each test set's dataset, reports and patients."""
    sizes = (size for table in tables for size in whole_set(table.rows).select("dataset", "n", "patients").rows())
    return list(dict.fromkeys(sizes))


def _errors_address(answer: Answer, plan: ReportPlan) -> str:
    """Where errors.html shows the reports behind an answer, if it has them."""
    dataset, model, other = answer.key
    if dataset != plan.origin.dataset or model not in plan.on_errors_page:
        return ""
    return "errors.html#" + urlencode({"system": model} | ({"other": other} if other in plan.on_errors_page else {}))


def render_report(plan: ReportPlan) -> str:
    items, figures = _present(plan.tables), _present(plan.figures)
    runs = [run for run in plan.runs if (run.folder / "provenance.json").is_file()]
    stored = _stored(plan, items)
    names = Names(stored)
    named = {table.plan.name: names.in_table(table) for table in stored}
    printed = [
        (item, printed_table(named[item.name].layout()) if item.name in named else parse_table(item.path))
        for item in items
    ]
    answered = [answers_of(table, names) for table in stored if not table.plan.by_observation]
    summarised = list(summaries(answered))
    forests = [(table, forest(table, plan.origin)) for table in answered if table.compared]
    sets = example_sets(plan.examples, names) if plan.examples else []

    environment = templates(TEMPLATES, trim_blocks=True, lstrip_blocks=True)
    normal_words = plan.examples.normal_words if plan.examples else ()
    environment.filters |= {
        "data_url": data_url,
        "caption": _caption,
        "title_of": caption,
        "defined": partial(columns_defined, plan=plan),
        "errors_address": partial(_errors_address, plan=plan),
        "marked": partial(marked, normal_words=normal_words),
    }
    return environment.get_template("report.html").render(
        plan=plan,
        summaries=list(zip(summarised, first_used(summarised, names, plan), strict=True)),
        test_sets=_test_sets(stored),
        outscored={said: plan.meanings.get(key[1], "") for table in answered for key, said in table.outscored.items()},
        advice=[text for summary in summarised for text in summary.missing],
        outdated=[each.name for each in plan.compared if each.name not in named],
        forests=[(table, png_of(figure), png_of(figure, narrow=True)) for table, figure in forests],
        row_names={table.plan.name: rows_defined(table.rows["system"], names, plan) for table in stored},
        cautions=cautions(plan, {name: table.rows for name, table in named.items()}, runs, answered, names),
        tables=printed,
        fewest_shared=FEWEST_SHARED,
        plots=[item for item in figures if not item.name.startswith(("extremes_", "attention_"))],
        extremes=[item for item in figures if item.name.startswith("extremes_")],
        attention=[item for item in figures if item.name.startswith("attention_")],
        example_sets=sets,
        pictures=example_pictures(sets, plan.examples) if plan.examples else {},
        provenance=provenance(plan, runs, names),
    )
