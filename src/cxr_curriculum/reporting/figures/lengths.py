"""GIT-CXR's Figures 3 and 4, for any two systems: scores by reference length, and the lengths themselves."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.strata import by_reference_length, length_edges
from cxr_curriculum.evaluation.uncertainty import FEW_PATIENTS
from cxr_curriculum.reporting.figures.canvas import BLUE, GREY, ORANGE, PALE, Canvas, fitted, in_paper, styled
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.tables.columns import METRICS

_LOOKS = ((ORANGE, "s"), (BLUE, "o"))


def _note(scores: pl.DataFrame) -> str:
    seeds = scores["seed"].n_unique()
    return f"protocol {scores['protocol'][0]}, {seeds} {'seeds' if seeds > 1 else 'seed'}"


def _draw_metric(axes: Axes, bins: pl.DataFrame, metric: str, place: np.ndarray, colour: str, marker: str) -> None:
    values = bins[metric].cast(pl.Float64).to_numpy()
    low, high = (bins[f"{metric}_{end}"].cast(pl.Float64).to_numpy() for end in ("low", "high"))
    axes.vlines(place, low, high, color=colour, linewidth=1.2)
    axes.plot(place, values, color=colour, linewidth=1.2)
    faces = ["white" if thin else colour for thin in np.isnan(low)]
    axes.scatter(place, values, fitted(26, 14), faces, marker=marker, edgecolors=colour, zorder=3, clip_on=False)


@styled
def scores_by_length(scores: pl.DataFrame, settings: ScoringSettings, labeller: str, origin: Origin) -> Canvas:
    """Plot a scores file by reference length. METEOR is NLTK's, as in the paper, or else Java's."""
    strata = by_reference_length(scores, settings)
    scored = [name for name in strata.columns if strata[name].null_count() < strata.height]
    metrics = ("meteor_nltk" if "meteor_nltk" in scored else "meteor", "rouge_l", "f1_micro")
    spans = strata.select("shortest", "longest").unique().sort("shortest")
    systems = strata.partition_by("system")

    figure = Canvas("Scores by the length of the reference", fitted(7.0, 6.0), origin, _note(scores))
    panels = figure.subplots(*fitted((2, 2), (4, 1))).ravel()
    for number, (bins, (colour, marker)) in enumerate(zip(systems, _LOOKS, strict=False)):
        place = np.searchsorted(spans["shortest"].to_numpy(), bins["shortest"].to_numpy())
        shift = number - (len(systems) - 1) / 2
        for axes, metric in zip(panels, metrics, strict=False):
            _draw_metric(axes, bins, metric, place + 0.16 * shift, colour, marker)
        panels[0].plot([], [], color=colour, marker=marker, markersize=5, label=bins["system"][0])
        # Two systems with one test set need only one row of bars.
        if not systems[0].select("shortest", "n").equals(systems[-1].select("shortest", "n")):
            panels[3].bar_label(panels[3].bar(place + 0.44 * shift, bins["n"], 0.44, color=colour), size=fitted(6.5, 7))
        elif number == 0:
            panels[3].bar_label(panels[3].bar(place, bins["n"], color=PALE), size=fitted(8, 7))
    covered = "seeds and patients" if scores["seed"].n_unique() > 1 else "patients, this seed only"
    panels[0].plot([], [], "|", color=GREY, markersize=11, label=f"95% interval: {covered}")
    panels[0].plot([], [], "o", color=GREY, fillstyle="none", markersize=5, label=f"under {FEW_PATIENTS} patients")

    panels[3].margins(y=fitted(0.1, 0.2))
    titles = [METRICS[metrics[0]], METRICS["rouge_l"], f"{METRICS['f1_micro']} (labeller: {labeller})", "Test reports"]
    names = [f"{low}+" if high is None else f"{low}–{high}" for low, high in spans.rows()]
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xlabel="Reference length (tokens)", xlim=(-0.6, len(names) - 0.4), ylim=(0, None))
        axes.set_xticks(
            range(len(names)), names, size=fitted(8, 7), rotation=fitted(30, 45) if len(names) > fitted(7, 5) else 0
        )
        axes.grid(False, axis="x")
        if in_paper():
            axes.label_outer()
    panels[3].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if metrics[0] not in scored:
        missing = "Not scored: METEOR needs Java or WordNet"
        panels[0].text(0.5, 0.5, missing, color=GREY, ha="center", transform=panels[0].transAxes)
        panels[0].set_yticks([])
    figure.legend_below(panels[0].get_legend_handles_labels()[0], columns=2)
    return figure


def _draw_distribution(axes: Axes, lengths: pl.Series, edges: np.ndarray, label: str, colour: str, fill: bool) -> None:
    counts = np.histogram(lengths.to_numpy().clip(max=edges[-1] - 1), edges)[0]
    label = f"{label}: mean {lengths.to_numpy().mean():.1f}"
    axes.stairs(100 * counts / len(lengths), edges, color=colour, fill=fill, linewidth=0 if fill else 1.6, label=label)


@styled
def report_lengths(scores: pl.DataFrame, origin: Origin) -> Canvas:
    """Plot a scores file's distributions of lengths, and whether longer references get longer reports."""
    figure = Canvas("Lengths of generated and reference reports", fitted(5.3, 5.0), origin, _note(scores))
    spread, against = figure.subplots(*fitted((1, 2), (2, 1)))
    systems = scores.partition_by("system")
    references = systems[0].unique("id", maintain_order=True)["reference_length"]
    longest = max(
        int(np.percentile(scores[name].to_numpy(), 99.5)) for name in ("reference_length", "prediction_length")
    )
    width = max(1, round(longest / 30))
    edges = np.arange(0, longest + 2 * width, width)
    same_references = set(systems[0]["id"]) == set(systems[-1]["id"])
    label = "references" if same_references else f"references of {systems[0]['system'][0]}"
    _draw_distribution(spread, references, edges, label, PALE, fill=True)

    lower_edges = length_edges(scores["reference_length"].to_numpy())
    for rows, (colour, marker) in zip(systems, _LOOKS, strict=False):
        _draw_distribution(spread, rows["prediction_length"], edges, rows["system"][0], colour, fill=False)
        written = pl.col("prediction_length")
        bins = (
            rows.with_columns(bin=np.searchsorted(lower_edges, rows["reference_length"].to_numpy(), side="right"))
            .group_by("bin")
            .agg(
                pl.col("reference_length").mean(),
                median=written.median(),
                low=written.quantile(0.25, "linear"),
                high=written.quantile(0.75, "linear"),
            )
            .sort("bin")
        )
        against.fill_between(bins["reference_length"], bins["low"], bins["high"], color=colour, alpha=0.18, linewidth=0)
        against.plot(bins["reference_length"], bins["median"], color=colour, marker=marker, markersize=4)
    diagonal = against.axline(
        (0, 0), slope=1, color=GREY, linestyle="--", linewidth=1, label="as long as the reference"
    )

    spread.set(title="All test reports", ylabel="Share of reports (%)", xlim=(0, edges[-1]))
    spread.set_xlabel("Length (tokens); the last bar holds all longer reports")
    against.set(title="Median and quartiles by reference length", xlim=(0, edges[-1]), ylim=(0, edges[-1]))
    against.set(xlabel="Reference length (tokens)", ylabel="Generated length (tokens)")
    figure.legend_below([*spread.patches, diagonal], columns=fitted(2, 1))
    return figure
