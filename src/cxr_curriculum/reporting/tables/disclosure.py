"""Which groups of the test set a shareable page may show."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

FEWEST_SHARED = 11  # patients


def _small_sets(patients: pl.Series, divisions: Sequence[pl.Series]) -> Iterator[np.ndarray]:
    """The studies of each set of too few patients that one or two of these divisions mark off."""
    for first, second in combinations_with_replacement(divisions, 2):
        studies = pl.DataFrame({"patient": patients, "first": first, "second": second}).with_row_index()
        cells = studies.group_by("first", "second").agg("index", pl.col("patient").n_unique())
        yield from (cell.to_numpy() for cell in cells.filter(pl.col("patient") < FEWEST_SHARED)["index"])


def shareable_groups(patients: pl.Series, attributes: Mapping[str, pl.Series]) -> set[tuple[str, str]]:
    """The groups to show beside the whole test set, as (attribute, value). Each series has a value for each study.

    Counts and scores are sums over studies, so a reader can add and subtract the groups that are shown: all less the
    women gives the men, and a region less one of its two sites gives the other. Groups are taken from the largest,
    each only if no set of too few patients then lies in the span of those taken.
    """
    sizes = {
        (name, value): patients.filter(values == value).n_unique()
        for name, values in attributes.items()
        for value in values.unique()
    }
    shown: set[tuple[str, str]] = set()
    basis = np.full((len(patients), 1), len(patients) ** -0.5)  # orthonormal
    for name, value in sorted(sizes, key=lambda group: (-sizes[group], group)):
        if sizes[name, value] < FEWEST_SHARED:
            break
        members = (attributes[name] == value).to_numpy().astype(float)
        new = members - basis @ (basis.T @ members)
        wider = np.column_stack([basis, new / length]) if (length := np.linalg.norm(new)) > 1e-6 else basis
        taken = shown | {(name, value)}
        hidden = [~values.is_in([own for of, own in taken if of == key]) for key, values in attributes.items()]
        suspects = _small_sets(patients, [*hidden, *attributes.values()])
        if not any(np.square(wider[studies].sum(axis=0)).sum() > len(studies) - 1e-6 for studies in suspects):
            shown, basis = taken, wider
    return shown
