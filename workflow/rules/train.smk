# Every system's runs, its test reports and its export. Only generation is given the test split.

from pathlib import Path

from cxr_curriculum.plan.ingest import apply_spec

TRAINING = Planned(CONFIG, RUN_DIR + "/weights.safetensors")
CHOICE = Planned(CONFIG, WORK + "/runs/{system}/choice.json")
PREDICTIONS = Planned(CONFIG, RUN_DIR + "/predictions.parquet")
EXPORT = Planned(CONFIG, WORK + "/exports/{system}/seed{seed}/export.json")


rule train:
    input:
        unpack(TRAINING.inputs),
    output:
        weights=TRAINING.output,
        described=RUN_DIR + "/model.json",
        curves=RUN_DIR + "/curves.parquet",
        trace=RUN_DIR + "/trace.parquet",
        provenance=RUN_DIR + "/provenance.json",
    log:
        WORK + "/logs/train/{system}/seed{seed}.log",
    resources:
        **RESOURCES,
    params:
        spec=TRAINING.spec,
        files=named_files,
        machine=TRAINING.machine,
    shell:
        RUN_WITH_MACHINE


rule pick_cell:
    input:
        unpack(CHOICE.inputs),
    output:
        choice=CHOICE.output,
    log:
        WORK + "/logs/pick_cell/{system}.log",
    localrule: True
    params:
        spec=CHOICE.spec,
        files=named_files,
    shell:
        RUN


rule generate:
    input:
        unpack(PREDICTIONS.inputs),
    output:
        predictions=PREDICTIONS.output,
        losses=RUN_DIR + "/losses.parquet",
    log:
        WORK + "/logs/generate/{system}/seed{seed}.log",
    wildcard_constraints:
        system=r"(?!control-|outside-)[\w.-]+",
    resources:
        **RESOURCES,
    params:
        spec=PREDICTIONS.spec,
        files=named_files,
        machine=PREDICTIONS.machine,
    shell:
        RUN_WITH_MACHINE


rule control:
    input:
        unpack(PREDICTIONS.inputs),
    output:
        predictions=PREDICTIONS.output,
    log:
        WORK + "/logs/control/{system}/seed{seed}.log",
    wildcard_constraints:
        system=r"control-[\w.-]+",
    resources:
        **RESOURCES,
    params:
        spec=PREDICTIONS.spec,
        files=named_files,
    shell:
        RUN


rule import_predictions:
    input:
        unpack(PREDICTIONS.inputs),
    output:
        predictions=PREDICTIONS.output,
    log:
        WORK + "/logs/import_predictions/{system}/seed{seed}.log",
    wildcard_constraints:
        system=r"outside-\w+",
    localrule: True
    params:
        spec=PREDICTIONS.spec,
        files=named_files,
    shell:
        RUN


rule export_model:
    input:
        unpack(EXPORT.inputs),
    output:
        export=EXPORT.output,
        card=WORK + "/exports/{system}/seed{seed}/README.md",
    log:
        WORK + "/logs/export_model/{system}/seed{seed}.log",
    localrule: True
    params:
        spec=EXPORT.spec,
        files=named_files,
    shell:
        RUN


# A model trained elsewhere, copied to exports/<name>/, on this dataset's test split.
rule apply_export:
    input:
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
        source=DATA + "/catalogue/source.json",
    output:
        predictions=DATA + "/applied/{name}/predictions.csv",
        exclusions=DATA + "/applied/{name}/exclusions.csv",
    log:
        DATA + "/logs/apply_export/{name}.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: apply_spec(Path("exports", w.name)),
        files=named_files,
    shell:
        RUN


# Those that take seconds are not worth a place in a cluster's queue.
use rule control as control_locally with:
    wildcard_constraints:
        system=r"control-random-[\w.-]+",
    localrule: True


ruleorder: control_locally > control
