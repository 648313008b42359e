"""report.html: one page with no script, and nothing to fetch."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.figures.canvas import SCORE_MEANINGS, png_of
from cxr_curriculum.reporting.figures.forest import forest
from cxr_curriculum.reporting.pages.html import data_url, templates
from cxr_curriculum.reporting.pages.report.answers import answers_of, summaries
from cxr_curriculum.reporting.pages.report.cautions import cautions
from cxr_curriculum.reporting.pages.report.examples import example_pictures, example_sets, marked
from cxr_curriculum.reporting.pages.report.plan import Item, ReportPlan
from cxr_curriculum.reporting.pages.report.provenance import provenance
from cxr_curriculum.reporting.pages.report.tables import parse_table
from cxr_curriculum.reporting.tables.layout import CellFormatter
from cxr_curriculum.reporting.tables.paper_layout import caption, readable, readable_names
from cxr_curriculum.storage import read_csv

log = logging.getLogger(__name__)

TEMPLATES = Path(__file__).parent / "templates"
_CAPTIONS = {
    "validation_curves": "Each row of Table 4 against the baseline. The dashed line is the curriculum length T.",
    "curriculum_schedule": "A curriculum's competence rises only on the steps that train on it.",
    "difficulty_correlation": "Scores that correlate strongly give nearly the same curriculum.",
    "label_mix": "Short reports are mostly normal, so the length curriculum shifts the classifier's labels.",
    r"extremes_(\w+)": r"The easiest and hardest training examples under \1",
    r".+_figure3": "Scores by reference length, as in GIT-CXR's Figure 3.",
    r".+_figure4": "Generated and reference lengths, as in GIT-CXR's Figure 4.",
    r"attention_(.+)": r"Where \1 looked while it wrote each sentence",
}
_COLUMNS = {
    "Distinct": "Different reports as a share of all that the row wrote. Near 0, it says the same of every study.",
    "Length": "Tokens in a report, on average.",
    "Precision": "Of the reports that state the finding, the share whose reference has it.",
    "Recall": "Of the references that have the finding, the share whose report states it.",
    "F1": "The harmonic mean of precision and recall.",
    "Steps": "Training steps, averaged over the seeds.",
    "Support": "References that have the finding.",
    "Difficulties": "The scores by which a curriculum orders the training examples.",
    "Route": "How the curricula of several scores take turns.",
}
_TERMS = {
    **{name: f"Difficulty by {meaning}." for name, meaning in SCORE_MEANINGS.items()},
    "d0": "A random order.",
    "d5": "Difficulty by the report's length.",
    "dynamic route": "Each step trains on the score whose batch the model finds hardest.",
    "fuse route": "The scores are added up to one.",
    "random route": "Each step draws one of the scores.",
    "sequential route": "One score after another.",
    "length route": "Short reports are drawn more often at first.",
}


def _rows_defined(sheet: pl.DataFrame, meanings: Mapping[str, str]) -> dict[str, str]:
    if not {"setting", "system"} <= set(sheet.columns):
        return {}
    rows = dict(sheet.select("setting", "system").drop_nulls().unique("setting", maintain_order=True).rows())
    names = readable_names(rows)
    defined = {names[setting]: meanings[system] for setting, system in rows.items() if system in meanings}
    used = " ".join(defined.values())
    return defined | {term: text for term, text in _TERMS.items() if re.search(rf"\b{term}\b", used)}


def _defined(titles: Iterable[str], definitions: Mapping[str, str]) -> dict[str, str]:
    return {title: definitions[title] for title in titles if title in definitions}


def _caption(name: str) -> str:
    return next((match.expand(text) for key, text in _CAPTIONS.items() if (match := re.fullmatch(key, name))), name)


def _present(items: Sequence[Item]) -> list[Item]:
    """The items whose files exist. One that was there at the start is gone while another job rebuilds it."""
    missing = [item for item in items if item.found_digest and not item.path.is_file()]
    for item in missing:
        log.warning("%s is being rebuilt, so the page leaves it out. Ask for the page again afterwards.", item.path)
    return [item for item in items if item not in missing]


def render_report(plan: ReportPlan) -> str:
    tables, figures = _present(plan.tables), _present(plan.figures)
    runs = [run for run in plan.runs if (run.folder / "provenance.json").is_file()]
    sheets = {item.name: read_csv(item.path.with_suffix(".csv")) for item in tables}
    printed = [(item, parse_table(item.path.read_text(encoding="utf-8"))) for item in tables]
    answered = [answers_of(each, sheets[each.name], plan.scoring) for each in plan.compared if each.name in sheets]
    forests = [(table, forest(table, plan.origin)) for table in answered if table.compared]
    sets = example_sets(plan.examples) if plan.examples else []

    environment = templates(TEMPLATES, trim_blocks=True, lstrip_blocks=True)
    normal_words = plan.examples.normal_words if plan.examples else ()
    environment.filters |= {
        "data_url": data_url,
        "caption": _caption,
        "title_of": caption,
        "readable": readable,
        "defined": partial(_defined, definitions=_COLUMNS | plan.definitions),
        "marked": partial(marked, normal_words=normal_words),
    }
    return environment.get_template("report.html").render(
        plan=plan,
        summaries=list(summaries(answered)),
        metrics=[CellFormatter().heading(name) for table in answered for name in table.metrics]
        + [answer.gain.metric for table in answered for answer in table.answers if answer.gain],
        forests=[(table, png_of(figure), png_of(figure, narrow=True)) for table, figure in forests],
        row_names={name: _rows_defined(sheet, plan.meanings) for name, sheet in sheets.items()},
        cautions=cautions(plan, sheets, runs, answered),
        tables=printed,
        plots=[item for item in figures if not item.name.startswith(("extremes_", "attention_"))],
        extremes=[item for item in figures if item.name.startswith("extremes_")],
        attention=[item for item in figures if item.name.startswith("attention_")],
        example_sets=sets,
        pictures=example_pictures(sets, plan.examples) if plan.examples else {},
        provenance=provenance(plan, runs),
    )
