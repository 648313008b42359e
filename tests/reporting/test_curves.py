import polars as pl
import pytest
from scipy import stats

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.curves import curves_of, has_curves
from cxr_curriculum.reporting.figures.curves import grid_curves
from cxr_curriculum.reporting.figures.plans import Curve, Origin


def test_the_numeric_key_is_the_axis_and_the_others_give_a_curve_each():
    grid = {"curriculum": ["none", "d3"], "data.fraction": [1, 0.1]}
    experiments = {"x": {"like": "nic", "grid": grid}, "words": {"like": "nic", "grid": {"curriculum": ["d3", "d5"]}}}
    tables = {"sizes": {"rows": [{"system": "x", "name": "ours"}, "constant"]}, "flat": {"rows": ["words", "nic"]}}
    config = load_config({"experiments": experiments, "tables": tables})
    assert not has_curves(config, "flat")
    assert curves_of(config, "sizes", "demo") == [
        Curve(
            "data.fraction",
            f"ours, curriculum = {name}",
            {f"ours-curriculum_{name}-fraction_1": 1, f"ours-curriculum_{name}-fraction_0.1": 0.1},
        )
        for name in ("none", "d3")
    ]


def test_a_curve_has_the_means_in_order_with_students_interval_over_seeds():
    rows = [
        ("all", "x", "3", "0.3", "0.02"),
        ("few", "y", "3", "0.1", "0.04"),
        ("constant", "control-", "1", "0.2", None),
    ]
    table = pl.DataFrame(rows, ["setting", "system", "seeds", "bleu4", "bleu4_sd"], orient="row")
    curve, origin = Curve("data.fraction", "ours", {"all": 1.0, "few": 0.1}), Origin("iu_xray", "cpu", False)
    (axes,) = grid_curves("Sizes", [curve], table.with_columns(dataset=pl.lit("iu_xray")), ["bleu4"], origin).axes
    lines = {line.get_label(): line for line in axes.lines}
    assert lines["ours"].get_xydata().tolist() == [[0.1, 0.1], [1, 0.3]]
    assert list(lines["constant"].get_ydata()) == [0.2, 0.2]
    first_bar = axes.collections[0].get_segments()[0][:, 1]
    assert first_bar == pytest.approx(stats.t.interval(0.95, 2, 0.1, 0.04 / 3**0.5))
    assert axes.get_xscale() == "log"
