"""A folder in CheXpert's layout, with invented labels and images."""

import random
from pathlib import Path

from benchmarks.fake_datasets.images import VARIANTS, picture
from benchmarks.fake_datasets.reports import invent_report
from benchmarks.fake_datasets.tables import write_rows
from cxr_curriculum.labelling.observations import ABNORMAL, NO_FINDING

RELEASE = "CheXpert-v1.0-small"
HEADER = ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA", NO_FINDING, *ABNORMAL)


def write_chexpert(root: Path, train: int = 12, valid: int = 4) -> dict[str, dict[str, int]]:
    """Write one study a patient, every second one with a lateral image. Returns the labels by patient."""
    rng = random.Random(0)
    labels = {}
    for part, numbers in (("train", range(1, train + 1)), ("valid", range(train + 1, train + valid + 1))):
        rows = []
        for number in numbers:
            patient = f"patient{number:05d}"
            labels[patient] = invent_report(rng).labels | ({"Pneumonia": -1} if number % 5 == 0 else {})
            views = [("Frontal", "AP")] if number % 2 else [("Frontal", "PA"), ("Lateral", "")]
            for index, (side, projection) in enumerate(views, start=1):
                path = f"{part}/{patient}/study1/view{index}_{side.lower()}.jpg"
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(picture(rng.randrange(VARIANTS)))
                row = dict(zip(HEADER, (f"{RELEASE}/{path}", "Female", 60, side, projection), strict=False))
                rows.append(row | {name: float(value) for name, value in labels[patient].items()})
        write_rows(root / f"{part}.csv", HEADER, rows)
    return labels
