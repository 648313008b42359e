"""A table's paired differences with their intervals, under the question that each answers."""

import textwrap
from itertools import product

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cxr_curriculum.reporting.figures.canvas import BLUE, GREY, RED, Canvas, fitted, in_paper, styled
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.report.answers import Answer, TableAnswers
from cxr_curriculum.reporting.tables.columns import under_condition
from cxr_curriculum.reporting.tables.layout import UNMARKED_INTERVAL
from cxr_curriculum.reporting.tables.pairs import CHANGE
from cxr_curriculum.reporting.tables.paper_layout import caption
from cxr_curriculum.reporting.tables.training_facts import NOT_ALONE

PANELS_ACROSS, CONDITIONS_ACROSS = 3, 4
_LOOKS = {1: ("better", "^", BLUE), -1: ("worse", "v", RED), 0: ("no measurable difference", "o", GREY)}


Line = tuple[str, str]  # a question and the rows that answer it, or none for its heading


def _line(answer: Answer) -> Line:
    """The same under each condition, since that has a panel of its own."""
    model, other = (name.removeprefix(under_condition(answer.condition, "")) for name in (answer.model, answer.other))
    against = f" vs {other}" if answer.question == CHANGE else ""
    return answer.question, ("* " if answer.confounded else "") + model + against


def _lines(answers: list[Answer]) -> list[Line]:
    """The plot's rows from the top: each question, followed by its answers."""
    lines: list[Line] = []
    for asked in dict.fromkeys(answer.question for answer in answers):
        lines += [(asked, ""), *dict.fromkeys(_line(each) for each in answers if each.question == asked)]
    return lines


def _footnote(answers: list[Answer]) -> str:
    untested = dict.fromkeys(f"No line: {each.verdict.lower()}." for each in answers if not each.is_tested)
    unmarked = any(each.low * each.high > 0 and not each.direction for one in answers for each in one.differences)
    notes = [*untested, *([UNMARKED_INTERVAL] if unmarked else [])]
    if rewarded := dict.fromkeys(each.model for each in answers if each.rewarded):
        notes.append(f"Scores that were rewarded in training are left out for {'; '.join(rewarded)}.")
    notes += [f"* {each.model}: {NOT_ALONE}. What differs: {each.differs_in}." for each in answers if each.confounded]
    return "\n".join(textwrap.fill(note, fitted(120, 58)) for note in notes)


def _panel(axes: Axes, metric: str, lines: list[Line], answers: list[Answer], labelled: bool) -> None:
    axes.axvline(0, color="black", linewidth=0.8)
    falls = False
    for answer in answers:
        at = lines.index(_line(answer))
        for each in (each for each in answer.differences if each.metric == metric):
            _, marker, colour = _LOOKS[each.direction]
            axes.plot([each.low, each.high], [at, at], color=colour)
            axes.plot(each.size, at, marker, color=colour, markerfacecolor=colour if each.direction else "white")
            falls = each.falls
    title = "\n".join(filter(None, [answers[0].condition, f"{metric} (lower is better)" if falls else metric]))
    axes.set(title=title, ylim=(len(lines) - 0.5, -0.5), xmargin=0.1)
    labels = (textwrap.fill(rows or asked, fitted(42, 24), max_lines=2, placeholder="…") for asked, rows in lines)
    axes.set_yticks(range(len(lines)), [label if labelled else "" for label in labels])
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)
    axes.spines["left"].set_visible(False)
    for label, (_, rows) in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("normal" if rows else "bold")


@styled
def forest(table: TableAnswers, origin: Origin) -> Canvas:
    lines = _lines(table.compared)
    metrics = list(dict.fromkeys(each.metric for answer in table.compared for each in answer.differences))
    conditions = list(dict.fromkeys(answer.condition for answer in table.compared))
    # A paper's column has room for the conditions of one metric.
    panels = list(product(metrics[:1] if in_paper() and len(conditions) > 1 else metrics, conditions))
    across = min(len(conditions), CONDITIONS_ACROSS) if len(conditions) > 1 else min(len(metrics), PANELS_ACROSS)
    across = 1 if in_paper() else across
    down, title = -(-len(panels) // across), fitted(0.55, 0.4) + 0.15 * any(conditions)
    height = down * (len(lines) * fitted(0.3, 0.23) + title) + fitted(1, 0.5)
    footnote = _footnote(table.compared)
    height += fitted(0.17, 0.13) * len(footnote.splitlines())
    seeds = max(answer.seeds for answer in table.compared)
    note = f"{seeds} seeds; differences, 95% intervals over seeds and patients" if seeds > 1 else "1 seed; differences"
    figure = Canvas(textwrap.shorten(caption(table.title), 95, placeholder="…"), height, origin, note)
    first: dict[str, Axes] = {}  # a metric has one scale under all conditions
    for at, (metric, condition) in enumerate(panels):
        first.setdefault(metric, axes := figure.add_subplot(down, across, at + 1, sharex=first.get(metric)))
        answers = [answer for answer in table.compared if answer.condition == condition]
        _panel(axes, metric, lines, answers, labelled=at % across == 0)
    entries = [
        Line2D([], [], color=colour, marker=marker, markerfacecolor=colour if way else "white", label=label)
        for way, (label, marker, colour) in _LOOKS.items()
    ]
    if not any(answer.is_tested for answer in table.compared):
        entries = [Line2D([], [], color=GREY, marker="o", markerfacecolor="white", linestyle="", label="not tested")]
    figure.legend_below(entries, len(entries), footnote)
    return figure
