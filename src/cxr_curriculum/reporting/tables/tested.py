"""A table's tests. Each is made here once; the table's columns, its file of comparisons and the pages all quote it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.power import detectable, seeds_needed
from cxr_curriculum.evaluation.uncertainty import LEVEL, Difference, Estimate, holm
from cxr_curriculum.reporting.tables.layout import CellFormatter
from cxr_curriculum.reporting.tables.pairs import IMAGE, OTHER, QUESTIONS, Pair, is_model, pairs_of
from cxr_curriculum.reporting.tables.plan import DatasetPlan, RowPlan

Record = dict[str, Any]
Measured = Mapping[str, Mapping[str, Estimate]]  # by a row's setting, then by metric

GAIN = "image_gain"
UNMEASURED = Estimate(np.array([np.nan]), np.array([np.nan]), patients=0)
_TEXTS = ("question", "dataset", "setting", "against", "system", "against_system", "metric", "verdict")
_FIGURES = ("diff", "diff_low", "diff_high", "p", "detectable", "seeds_needed")
SCHEMA = pl.Schema(
    dict.fromkeys(_TEXTS, pl.String())
    | dict.fromkeys(_FIGURES, pl.Float64())
    | {"corrected_for": pl.Int64(), "rewarded": pl.Boolean()}
)
_VERDICTS = {"↑": "better", "↓": "worse", "": "no measurable difference"}


@dataclass(frozen=True)
class Tested:
    """A difference whose p-values are corrected for `count` tests."""

    difference: Difference
    count: int = 1

    def columns(self, name: str) -> Record:
        found, level = self.difference, LEVEL / self.count
        return found.columns(name) | {
            f"{name}_detectable": detectable(found.chance, level),
            f"{name}_seeds_needed": seeds_needed(found.diff, found.chance, level),
        }

    def reversed(self) -> "Tested":
        found = self.difference
        # Subtracting, since negating 0 would print as -0.
        turned = replace(found, diff=0 - found.diff, diff_low=0 - found.diff_high, diff_high=0 - found.diff_low)
        return replace(self, difference=turned)


def corrected(family: Sequence[Difference], fixed: Sequence[int | None], times: int = 1) -> list[Tested]:
    """Holm's correction, and then Bonferroni's for making the whole family several `times`.

    A test with a `fixed` count is also made by other tables, among other p-values. So that it has one p-value in all,
    it gets that count's worst case under Holm, which is Bonferroni's.
    """
    raw = np.array([[each.p, each.p_patients, each.p_seeds] for each in family]).reshape(-1, 3).T
    counts = np.array([count or 0 for count in fixed])
    adjusted = (np.minimum(1, times * np.where(counts, counts * p, holm(p))).tolist() for p in raw)
    made = max(1, int(np.isfinite(raw[0]).sum()))
    return [
        Tested(replace(each, p=p, p_patients=p_patients, p_seeds=p_seeds), times * (count or made))
        for each, count, p, p_patients, p_seeds in zip(family, fixed, *adjusted, strict=True)
    ]


def gain_tested(estimates: Mapping[str, Estimate]) -> Tested:
    """A model's image gain against 0, which is that of a model that ignores the image."""
    gain = estimates.get(GAIN, UNMEASURED)
    return Tested(gain.against(Estimate(np.zeros(1), np.zeros(1), gain.patients, trained=False)))


class Tests:
    """The comparisons of a table's rows on one test set. Those of one question and metric are corrected together."""

    def __init__(self, part: DatasetPlan, measured: Measured, metrics: Sequence[str], times: int = 1) -> None:
        self.part, self.measured, self.metrics = part, measured, metrics
        self.pairs = {pair.key: pair for pair in pairs_of(part.rows) if part.tested}
        self.tested: dict[tuple[str, str], Tested] = {}  # by the pair's key and the metric
        for question in (*QUESTIONS, OTHER):
            family = [pair for pair in self.pairs.values() if pair.question == question]
            fixed = [part.shared[pair.key][1] if pair.key in part.shared else None for pair in family]
            for name in metrics:
                found = corrected([self._difference(pair, name) for pair in family], fixed, times)
                self.tested |= {(pair.key, name): each for pair, each in zip(family, found, strict=True)}

    def _difference(self, pair: Pair, name: str) -> Difference:
        ours, theirs = (self.measured[row.setting].get(name, UNMEASURED) for row in (pair.row, pair.other))
        return ours.against(theirs)

    def pair_of(self, row: RowPlan) -> Pair | None:
        """A row's comparison with its baseline."""
        return next((self.pairs[Pair(row, each).key] for each in self.part.rows if each.setting == row.baseline), None)

    def columns(self, row: RowPlan) -> Record:
        """A row's metrics, each with its interval and its difference from the baseline."""
        pair, record = self.pair_of(row), Record()
        for name in self.metrics:
            tested = self.tested[pair.key, name] if pair else Tested(Difference(np.nan))
            tested = tested.reversed() if pair and pair.row.system != row.system else tested
            record |= self.measured[row.setting].get(name, UNMEASURED).columns(name) | tested.columns(name)
        if GAIN in self.metrics and not np.isnan((gain := gain_tested(self.measured[row.setting]).difference).p):
            record |= {f"{GAIN}_low": gain.diff_low, f"{GAIN}_high": gain.diff_high}
        return record

    def comparisons(self, formatter: CellFormatter) -> Iterator[Record]:
        """A line for each comparison and metric. A model's image gain is tested against 0, and so has no `against`."""
        lines: list[tuple[str, RowPlan, RowPlan | None, str, Tested]] = [
            (IMAGE, row, None, GAIN, gain_tested(self.measured[row.setting]))
            for row in self.part.rows
            if is_model(row.system) and self.part.tested
        ]
        lines += [
            (pair.question, pair.row, pair.other, name, self.tested[key, name])
            for key, pair in self.pairs.items()
            for name in self.metrics
        ]
        for question, row, other, name, tested in sorted(lines, key=lambda line: (*QUESTIONS, OTHER).index(line[0])):
            if np.isnan(tested.difference.diff):
                continue
            figures = {column: round(value, 6) for column, value in tested.columns(name).items()}
            has_p = not np.isnan(tested.difference.p)
            yield {
                "question": question,
                "dataset": self.part.name,
                "setting": row.setting,
                "against": other.setting if other else None,
                "system": row.system,
                "against_system": other.system if other else None,
                "metric": name,
                "verdict": _VERDICTS[formatter.marks(figures, name)] if has_p else "not tested",
                **{column: figures[f"{name}_{column}"] for column in _FIGURES},
                "corrected_for": tested.count if has_p else None,
                "rewarded": name in row.rewarded + (other.rewarded if other else ()),
            }
