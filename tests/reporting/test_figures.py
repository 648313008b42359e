import re

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from PIL import Image
from scipy.stats import spearmanr

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.plan.figures import extremes_inputs, no_such_figure, table_runs, trained_rows
from cxr_curriculum.plan.recipes import VARIANT
from cxr_curriculum.reporting.figures.attention import Attended, attention_maps
from cxr_curriculum.reporting.figures.canvas import (
    BLUE,
    DEMO_STAMP,
    ORANGE,
    PAPER_DEMO_STAMP,
    SCORE_COLOURS,
    Canvas,
    save_figure,
    styled,
)
from cxr_curriculum.reporting.figures.correlation import score_correlation
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes, mean_scores
from cxr_curriculum.reporting.figures.label_mix import label_mix
from cxr_curriculum.reporting.figures.lengths import report_lengths, scores_by_length
from cxr_curriculum.reporting.figures.placing import place_text
from cxr_curriculum.reporting.figures.schedules import Schedule, schedules
from cxr_curriculum.reporting.figures.shown import shown_examples, stored_images
from cxr_curriculum.reporting.figures.training import curriculum_schedule, validation_curves, window_shares
from tests.reporting import made_up_results as made_up
from tests.reporting.made_up_results import DEMO, HOSTILE, REAL, REFERENCES

FOUR = ("d1", "d2", "d3", "d4")
FEW_RESAMPLES = ScoringSettings(resamples=100)


def texts(figure):
    return [text.get_text() for text in figure.texts + [text for axes in figure.axes for text in axes.texts]]


def test_only_demo_figures_are_stamped():
    assert DEMO_STAMP in texts(Canvas("Title", 2, DEMO))
    assert texts(Canvas("Title", 2, REAL, "seed 3")) == ["Title", "Dataset iu_xray, preset cpu, seed 3"]


def test_a_figure_is_saved_as_the_same_bytes(tmp_path):
    for name in "ab":
        save_figure(Canvas("Title", 1, DEMO), [tmp_path / f"{name}.png", tmp_path / f"{name}.pdf"])
    assert Image.open(tmp_path / "a.png").size == (1500, 150)
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"CreationDate" not in pdf and pdf == (tmp_path / "b.pdf").read_bytes()


def test_rows_are_labelled_with_their_scores_and_route():
    rows = trained_rows(load_config({"seeds": [4, 5]}), "demo")
    assert [row.label for row in rows][:2] == ["baseline", "a: d1"]
    assert [row.label[0] for row in rows if row.chooses] == list("efgij")
    assert [path.parent.name for path in rows[1].curves] == ["seed4", "seed5"]


def test_validation_curves_mark_the_selected_checkpoint_and_the_curriculum_length():
    curves = {"baseline": [made_up.curve(0.3)], "a": [made_up.curve(0.15)]}
    figure = validation_curves(curves, {"a": [7]}, {"a": "baseline"}, DEMO)
    lines = [line.get_xydata().tolist() for line in figure.axes[1].lines]
    assert lines[1] == [[80, 0.3]]
    assert lines[2:] == [[[40, 0.1], [80, 0.15], [120, 0.2]], [[120, 0.2]], [[7, 0], [7, 1]]]


def test_shares_are_counted_in_windows():
    edges, shares = window_shares(np.array(list("aaab" * 3 + "b" * 13)), ["a", "b"], windows=2)
    assert edges.tolist() == [0, 12, 25]
    assert shares.tolist() == [[0.75, 0], [0.25, 1]]
    assert window_shares(np.array(["a"]), ["a", "b"])[1].tolist() == [[1], [0]]


def test_the_schedule_shows_a_curriculum_that_was_never_chosen():
    competence, _, totals = curriculum_schedule({"g": (FOUR, made_up.trace(FOUR, "dynamic"))}, 0, DEMO).axes
    assert [text.get_text() for text in totals.texts] == ["40", "40", "40", "0"]
    steps, values = competence.lines[0].get_data()
    assert list(steps) == [*range(1, 32, 3), 120]
    assert values[0] == pytest.approx(0.01) and values[1] == pytest.approx(0.31637, abs=1e-5) and values[-1] == 1


def with_rows(trace):
    return trace.with_columns(rows=pl.concat_list(pl.col("step") // 2, 0))


def test_any_runs_schedule_counts_the_examples_seen_and_averages_turns_over_seeds():
    seeds = [Schedule.of(with_rows(made_up.trace(("d1", "mine"), route))) for route in ("sequential", "random")]
    plain = Schedule.of(with_rows(pl.DataFrame({"step": range(1, 1001)})))
    seen, pace, turns, plain_seen, *hidden = schedules({"own": seeds, "plain": [plain]}, DEMO).axes
    assert seen.lines[1].get_ydata()[:5].tolist() == [1, 2, 2, 3, 3]
    assert plain_seen.lines[0].get_xydata()[-1].tolist() == [1000, 501]
    assert (pace.get_ylabel(), len(pace.lines)) == ("Competence", 4)
    assert turns.patches[0].get_data().values[0] == pytest.approx((0.5 + np.mean(seeds[1].chosen[:10] == "d1")) / 2)
    assert not any(axes.get_visible() for axes in hidden)


def test_a_score_is_averaged_over_the_seeds_that_have_the_same_pair():
    first = pl.DataFrame({"id": ["a", "b"], "reference": ["x", "y"], "score": [1.0, 2.0]})
    second = pl.DataFrame({"id": ["b", "a", "c"], "reference": ["swapped", "x", "z"], "score": [9.0, 4.0, 9.0]})
    assert mean_scores([first, second])["id", "score"].rows() == [("a", 2.5), ("b", 2.0)]


def test_any_table_and_score_has_its_figures_and_a_wrong_name_gets_the_list():
    experiments = {
        "mapped": {"like": "nic", "curriculum": {"scores": ["d3", "confidence"]}},
        "picked": {"like": "nic", "curriculum": {"route": "reducible"}},
    }
    table = {"rows": ["mapped", "nic", "nic.shuffled", "constant"], "against": "nic"}
    config = load_config({"seeds": [4, 5], "experiments": experiments, "tables": {"ours": table}})
    assert [(row.label, row.baseline) for row in table_runs(config, "ours", "demo")] == [
        ("mapped", "nic"),
        ("nic", None),
    ]
    for drawn, score in (("confidence", "confidence"), ("held_out_loss-picked", "held_out_loss")):
        files = extremes_inputs(config, "demo", drawn)["scores"]
        for file, seed in zip(files, (4, 5), strict=True):
            assert re.fullmatch(rf"results/demo/demo/difficulty/{score}{VARIANT}/seed{seed}\.parquet", file)
    message = str(no_such_figure(config, "ours_valdation"))
    assert "Did you mean `ours_validation`?" in message and "extremes_confidence" in message


def test_correlations_are_spearmans():
    shown = texts(score_correlation(made_up.index(pl.Series(list("abcdef"))), 0, DEMO))
    assert shown[shown.index("d1 and d2") - 1] == "ρ = -1.00"
    assert shown[shown.index("d1 and d3") - 1] == f"ρ = {spearmanr(range(6), [0, 0, 1, 1, 2, 2]).statistic:.2f}"
    assert shown[shown.index("d1 and d4") - 1] == "a score is constant"


def test_stored_images_are_found_by_row(tmp_path):
    shards = [tmp_path / f"{number}.parquet" for number in range(3)]
    made_up.write_images(tmp_path / "images.parquet", shards)
    found = dict(stored_images([6, 1, 6], tmp_path / "images.parquet", shards))
    assert sorted(found) == [1, 6]
    assert all(np.array_equal(pixels, made_up.grey(row)) for row, pixels in found.items())


def test_extremes_set_each_report_beside_its_images_as_plain_text(tmp_path):
    examples = made_up.examples([*REFERENCES, "Fifth.", "Sixth.", "Seventh."])
    ends = both_ends(made_up.index(examples["id"]), examples)
    assert ends.filter(curriculum="d2")["id"].to_list() == ["ZQ6", "ZQ5", "ZQ4", "ZQ2", "ZQ1", "ZQ0"]
    figure = extremes("d2", ends, {row: np.full((4, 4), row) for row in range(14)}, "seed 0", DEMO)
    save_figure(figure, [tmp_path / "extremes.png"])  # as mathtext, HOSTILE would raise
    assert [axes.images[0].get_array()[0, 0] for axes in figure.axes] == [12, 13, 10, 11, 8, 9, 4, 5, 2, 3, 0, 1]
    heading = "Hard: rank 6 of 7, d2 = -0.1. Study ZQ1"
    assert texts(figure)[texts(figure).index(heading) + 1] == f"{HOSTILE} The lungs are clear."


@pytest.mark.parametrize("text", ["word " * 900, "WIDE MMM " * 40 + "ill " * 300, "x" * 3000, "胸部\x00 " * 300])
def test_long_text_stays_in_its_box_and_says_that_it_is_cut(text, tmp_path, recwarn):
    @styled
    def draw():
        figure = Canvas("", 1.5, REAL, laid_out=False)
        place_text(figure, text, left=1, top=0.2, width=4, lines=3)
        return figure

    figure = draw()
    save_figure(figure, [tmp_path / "text.png"])
    written = figure.findobj(Text)[-1].get_text()
    assert written.count("\n") == 2 and written.endswith("…")
    assert np.asarray(Image.open(tmp_path / "text.png").convert("L"))[:, int(5.1 * 150) :].min() == 255
    assert not recwarn


def test_shown_examples_take_turns_and_a_small_sample_starts_a_large_one():
    examples = made_up.examples(["No effusion."] * 20 + ["Large heart."] * 3)
    sample = shown_examples(examples, 8, ("no",))
    assert [text[0] for text in sample["reference"]] == list("LNLNLNNN")
    assert shown_examples(examples, 3, ("no",)).equals(sample[:3])
    assert shown_examples(examples, 99, ("no",))["id"].n_unique() == 23


@pytest.fixture(scope="module")
def pair():
    references = ["a b c ."] * 3 + ["a large d e f g h ."]
    return made_up.scores({"short": ["a b c ."] * 4, "copy": references}, references)


def test_scores_by_length_are_those_of_each_bin(pair):
    meteor, rouge, f1, counts = scores_by_length(pair, FEW_RESAMPLES, "rules", DEMO).axes
    precision, recall = 2 / 4, 2 / 8
    long = 2.44 * precision * recall / (recall + 1.44 * precision)
    assert [line.get_ydata().tolist() for line in rouge.lines] == [pytest.approx([1, long]), pytest.approx([1, 1])]
    assert [line.get_ydata().tolist() for line in f1.lines] == [[0, 0], [0, 1]]
    assert [bar.get_height() for bar in counts.patches] == [3, 1]
    assert "Not scored" in meteor.texts[0].get_text()


def test_systems_with_different_test_sets_get_their_own_counts(pair):
    fewer = pair.filter((pl.col("system") == "short") | (pl.col("id") != "ZQ0"))
    counts = scores_by_length(fewer, FEW_RESAMPLES, "rules", DEMO).axes[3]
    assert [bar.get_height() for bar in counts.patches] == [3, 1, 2, 1]


def test_lengths_are_given_for_references_and_both_systems(pair):
    figure = report_lengths(pair, DEMO)
    entries = [text.get_text() for text in figure.legends[0].texts]
    assert entries[:3] == ["references: mean 5.0", "short: mean 4.0", "copy: mean 5.0"]
    assert [patch.get_data().values.max() for patch in figure.axes[0].patches] == [75, 100, 75]
    assert all(patch.get_data().values.sum() == 100 for patch in figure.axes[0].patches)


def test_the_label_mix_shows_each_epoch_as_drawn_and_as_weighted():
    labels = pl.DataFrame({name: [None, 0, -1, 0] for name in OBSERVATIONS} | {"Edema": [1, 1, -1, None]})
    index = pl.DataFrame({"epoch": [0, 0, 0, 1, 1], "row": [0, 1, 2, 2, 3], "weight": [0.5, 0.5, 1, 1, 1]})
    edema = label_mix(index, labels, "", REAL).axes[1]
    assert edema.get_title("left") == "Edema"
    assert [line.get_ydata().tolist() for line in edema.lines] == [[2 / 3, 0], [0.5, 0], [0.5, 0.5]]


def every_figure(pair):
    examples, pixels = made_up.examples(), {row: made_up.grey(row) for row in range(8)}
    index = made_up.index(examples["id"])
    epochs = pl.DataFrame({"epoch": [0, 1], "row": [0, 1], "weight": [1, 1]})
    study = Attended("s", [pixels[0], pixels[1]], REFERENCES * 2, np.arange(8 * 98).reshape(8, 98) % 9)
    pair = pair.with_columns(pl.col("system") + "-d1-d2-d3-d4-sequential" * 2)
    return {
        "validation": lambda: validation_curves(
            {"baseline": [made_up.curve()], "a": [made_up.curve()]}, {"a": [7]}, {"a": "baseline"}, DEMO
        ),
        "schedule": lambda: curriculum_schedule({"g: d1–d4": (FOUR, made_up.trace(FOUR, "dynamic"))}, 0, DEMO),
        "schedules": lambda: schedules({"dynamic": [Schedule.of(with_rows(made_up.trace(FOUR, "dynamic")))]}, DEMO),
        "correlation": lambda: score_correlation(index.filter(pl.col("curriculum") < "d3"), 0, DEMO),
        "extremes": lambda: extremes("d1", both_ends(index, examples), pixels, "seed 0", DEMO),
        "attention": lambda: attention_maps([study], "model", 0, DEMO),
        "by_length": lambda: scores_by_length(pair, FEW_RESAMPLES, "rules", DEMO),
        "lengths": lambda: report_lengths(pair, DEMO),
        "label_mix": lambda: label_mix(epochs, pl.DataFrame(dict.fromkeys(OBSERVATIONS, (0, 1))), "", DEMO),
    }


@pytest.mark.parametrize(
    "name",
    [
        "validation",
        "schedule",
        "schedules",
        "correlation",
        "extremes",
        "attention",
        "by_length",
        "lengths",
        "label_mix",
    ],
)
def test_the_papers_version_fits_a_column_in_legible_embedded_type(name, pair, tmp_path, monkeypatch):
    written, draw = {}, Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text():
            written[text] = text.get_window_extent(renderer).transformed(text.figure.transFigure.inverted())
        draw(text, renderer)

    figure = every_figure(pair)[name]()
    monkeypatch.setattr(Text, "draw", noting)
    save_figure(figure, [tmp_path / "a.paper.pdf"])
    pdf = (tmp_path / "a.paper.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 234 " in pdf and b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert min(text.get_size() for text in written) >= 7
    assert [text for text, box in written.items() if box.min.min() < 0 or box.max.max() > 1] == []
    words = [text.get_text() for text in written]
    assert PAPER_DEMO_STAMP in words and not any("preset" in text for text in words)


@pytest.mark.parametrize("colours", [list(SCORE_COLOURS.values()), [BLUE, ORANGE]])
def test_colours_that_share_a_panel_stay_apart_in_grey(colours):
    greys = sorted(Image.new("RGB", (1, 1), colour).convert("L").getpixel((0, 0)) for colour in colours)
    assert np.diff(greys).min() >= 40
