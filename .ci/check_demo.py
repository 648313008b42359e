"""Fails unless the demo's model reads its images, its table says that it is a demo, and the positive control holds."""

import sys
from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.pages.suspects.page import auroc

results = Path(sys.argv[1])
controls, table4, control = (
    pl.read_csv(results / "tables" / f"{name}.csv").rows_by_key("setting", named=True, unique=True)
    for name in ("controls", "table4", "positive_control")
)
own, shuffled = (controls[setting]["f1_abnormal"] for setting in ("baseline", "baseline_shuffled"))
print(f"Demo: f1_abnormal {own:.3f} with its own images, {shuffled:.3f} with shuffled ones.")
if own - shuffled < 0.3:
    sys.exit("The model does not read the phantoms.")
if controls["baseline"]["image_gain_low"] <= 0:
    sys.exit("The model's image gain is not clear of zero.")
if len(table4) != 11 or not all("demo" in row["note"] for row in table4.values()):
    sys.exit("table4.csv must have eleven rows, each marked as demo data.")

for setting, should_help in (("true_first", True), ("random_order", False)):
    difference, p = control[setting]["image_gain_diff"], control[setting]["image_gain_p"]
    print(f"With 40% mismatched pairs, {setting} changes the image gain by {difference:+.2f} (p = {p:.3f}).")
    if (difference > 0 and p < 0.05) != should_help:
        sys.exit("The table must find that the true pairs first help, and that a random order does not.")

found = auroc(pl.read_csv(results / "suspect_pairs.csv"))
print(f"The swapped pairs are found with an AUROC of {found:.3f}.")
if found < 0.9:
    sys.exit("suspect_pairs.csv must reach 0.9.")
