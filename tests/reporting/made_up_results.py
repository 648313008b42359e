"""A small results folder as the workflow would leave it, with no training behind it."""

import zlib
from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.ordering import index_of
from cxr_curriculum.curriculum.routes import CompetenceCurriculum
from cxr_curriculum.curriculum.settings import CurriculumChoice
from cxr_curriculum.data.imaging.shards import write_shard
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.plan.figures import trained_rows
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.storage import write_json, write_table
from tests.evaluation import made_up as invented
from tests.scripts import script

DEMO, REAL = Origin("demo", "demo", demo=True), Origin("iu_xray", "cpu", demo=False)
HOSTILE = r"=1+1 <script>alert(1)</script> 50% & _x_ $\frac{a$."
REFERENCES = [
    "The lungs are clear. No effusion.",
    f"{HOSTILE} The lungs are clear.",
    "The heart is large. Zebroid opacity at the left base. No effusion.",
    "No effusion. The heart is normal. The lungs are clear. Stable spine.",
]
STEPS = 120


def grey(row):
    """Each image is one grey, which tells its row."""
    return np.full((12, 16), 10 + 20 * row, np.uint8)


def examples(references=REFERENCES):
    ids = [f"ZQ{row}" for row in range(len(references))]
    images = [[2 * row, 2 * row + 1] for row in range(len(ids))]
    return pl.DataFrame({"id": ids, "study_id": ids, "patient_id": ids, "reference": references, "images": images})


def write_images(images_file, shards, count=8):
    rows = range(count)
    columns = {"image_id": [f"i{row}" for row in rows], "study_id": [f"ZQ{row // 2}" for row in rows]}
    write_table(pl.DataFrame(columns | {"view": ["PA", "LATERAL"] * (count // 2)}), images_file)
    for number, shard in enumerate(shards):
        own = rows[number :: len(shards)][::-1]
        write_shard([{"image_id": f"i{row}", "stored_height": 12, "pixels": grey(row).tobytes()} for row in own], shard)


def index(ids):
    rising = np.arange(len(ids), dtype=float)
    return index_of(ids, {"d1": rising / 10, "d2": -(rising**2) / 10, "d3": rising // 2, "d4": np.ones(len(ids))}, 0)


def trace(names, route, duration=10, steps=STEPS):
    """The real routes. On the dynamic one d4's first batch is so easy that d4 is never chosen."""
    orderings = {name: np.arange(100) + 100 * number for number, name in enumerate(names)}
    # With replacement, so that each keeps to its own rows at full competence too.
    curriculum = CompetenceCurriculum(orderings, CurriculumChoice(route=route), duration, 4, seed=0)
    falling = iter(np.linspace(50, 10, steps + len(names)))
    draws = [curriculum.draw(lambda rows: np.log([1.0 if rows[0] >= 300 else next(falling)])) for _ in range(steps)]
    return pl.DataFrame([{"step": step, **draw.trace, "rows": [step % 4]} for step, draw in enumerate(draws, 1)])


def curve(peak=0.3):
    bleu = [0.1, peak, 0.2]
    return pl.DataFrame({"step": [STEPS // 3, 2 * STEPS // 3, STEPS], "score": bleu, "bleu4": bleu})


def scores(written, references=REFERENCES, protocol="r2gen"):
    """A scores file without METEOR for each system's reports. A report's one label is whether it says `large`."""

    def labels(texts):
        large = [int("large" in text) for text in texts]
        columns = {name: large if name == "Cardiomegaly" else [0] * len(texts) for name in OBSERVATIONS}
        return pl.DataFrame(columns).cast(pl.Int8).to_struct()

    return pl.concat(
        examples(references)
        .select("id", "study_id", "patient_id", system=pl.lit(system), seed=0, protocol=pl.lit(protocol))
        .with_columns(reference_labels=labels(references), prediction_labels=labels(reports))
        .hstack(report_counts(references, reports, protocol, meteor=False))
        for system, reports in written.items()
    )


def predictions(reports, references=REFERENCES):
    return examples(references).drop("images").with_columns(prediction=pl.Series(reports))


def write_training(plan):
    """For each trained row of a table, runs that saw all their examples."""
    for row in (row for part in plan.datasets for row in part.rows if row.training):
        write_table(examples(), row.training[0][0])
        for file in (file for file in row.traces if not file.exists()):
            write_table(trace(["d1"], "single"), file)


def write_runs(config, duration=2):
    """Table 4's runs and all that they come from, under the working folder."""
    work = config.work_folder(config.dataset)
    write_images(work.parent / "images.parquet", [Path(shard) for shard in pixel_shards(config, config.dataset)])
    write_json({"digest": "d1ge57"}, work.parent / "catalogue/source.json")
    write_json({"description": "resnet-50, frozen"}, work / "encoder/encoder.json")
    write_table(examples(), work / "examples/cmcl/test.parquet")
    write_json({"steps": duration}, work / "curricula/cnn_hlstm/seed0.duration.json")
    for experiment in trained_rows(config, config.dataset):
        run = experiment.trace.parent
        write_table(curve(), run / "curves.parquet")
        if experiment.route:
            names = ["fused"] if experiment.route == "fuse" else experiment.difficulties
            write_table(trace(names, experiment.route), run / "trace.parquet")
        made = {"code_digest": "c0de", "fingerprint": "f1n", "device": "cpu", "versions": {"torch": "9.9.9"}}
        made["experiment"] = {"model": {"width": 8}, "encoder": {"weights": "dr_x/mine"}}
        made["experiment"] |= (
            {"curriculum": {"route": experiment.route, "duration": duration}} if experiment.route else {}
        )
        write_json({"steps": STEPS, "selected_step": 80, **made}, run / "provenance.json")
    return work


STUDIES = 80
_FOUND = invented.findings(STUDIES, np.random.default_rng(0))


def graded_scores(system, error):
    """Three seeds of a system that gets each finding wrong with probability `error`, or one of a control."""
    rng, runs = np.random.default_rng(zlib.crc32(system.encode())), []
    for seed in range(1 if system.startswith("control-") else 3):
        reports = invented.written(_FOUND ^ (rng.random(_FOUND.shape) < error))
        runs.append(invented.scored(invented.written(_FOUND), reports, system, seed, reports_a_patient=1))
    return pl.concat(runs).with_columns(study_id="id")


def write_attributes(config):
    sites = ["007"] * 50 + ["Lakeside"] * 14 + ["Hilltop"] * 4 + [None] * 12
    columns = {"study_id": list(map(str, range(STUDIES))), "sex": ["female", "male"] * (STUDIES // 2), "site": sites}
    write_table(pl.DataFrame(columns), config.work_folder("demo").parent / "attributes.parquet")


def build_table(config, name, errors=None):
    """Writes a table of `graded_scores` under the working folder. `errors` are by system, and else 0.3."""
    plan, work = table_plan(config, name, "demo"), config.work_folder("demo")
    (part,) = plan.datasets
    for column, file in (each for row in part.rows for each in row.described_in.items()):
        choice = {"cell": 1, "description": "training.epochs=5", "validation": [["a", 0.1], ["b", 0.2]]}
        write_json(choice if column == "picked" else {"description": "frozen"}, file)
    write_training(plan)
    write_table(
        pl.concat(graded_scores(row.system, (errors or {}).get(row.system, 0.3)) for row in part.rows), part.scores
    )
    files = [work / f"tables/{name}.{suffix}" for suffix in ("csv", "md", "tex")]
    script("tabulate_scores")(plan, config.scoring, *files)
    return StoredTable.read(plan, files[0])
