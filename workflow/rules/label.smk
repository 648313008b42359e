# The 14 observations: of every study, of the test references, and of what the systems wrote.

import json

from cxr_curriculum.plan.ingest import labeller_spec
from cxr_curriculum.plan.scores import score_group


def labelling_machine(wildcards, input):
    return json.dumps({"labeller": {"batch_size": CONFIG.labeller.batch_size}})


rule label_studies:
    input:
        studies=DATA + "/studies.parquet",
        given=DATA + "/given_labels.parquet",
    output:
        labels=WORK + "/labels/studies.parquet",
    log:
        WORK + "/logs/label_studies.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: labeller_spec("label_studies", CONFIG.labeller),
        files=named_files,
        machine=labelling_machine,
    shell:
        RUN_WITH_MACHINE


rule label_references:
    input:
        tables=WORK + "/examples/{family}/test.parquet",
    output:
        labels=WORK + "/labels/references-{family}.parquet",
    log:
        WORK + "/logs/label_references/{family}.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: labeller_spec("label_reports", CONFIG.labeller, column="reference"),
        files=named_files,
        machine=labelling_machine,
    shell:
        RUN_WITH_MACHINE


rule label_predictions:
    input:
        tables=lambda w: score_group(CONFIG, w.scored, w.dataset).prediction_files(),
    output:
        labels=WORK + "/labels/predictions-{scored}.parquet",
    log:
        WORK + "/logs/label_predictions/{scored}.log",
    wildcard_constraints:
        scored=r"[\w.+-]+",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: labeller_spec("label_reports", CONFIG.labeller, column="prediction"),
        files=named_files,
        machine=labelling_machine,
    shell:
        RUN_WITH_MACHINE
