# The image encoders: each one's backbone, the features of every image, and the 14-way head.

import json

from cxr_curriculum.plan.encoder import describe_backbone, encoder_spec, encoders_of, head_file, tuned_backbone
from cxr_curriculum.plan.images import encoder_stored_size

ENCODERS = encoders_of(CONFIG)
ENCODER = WORK + "/encoder{variant}"
# Beside a dataset's own encoder, {encoder} may be that of another dataset, whose runs are tested on this one.
POOLED = Planned(CONFIG, WORK + "/{encoder}/embeddings.npy")
REGIONS = Planned(CONFIG, WORK + "/{encoder}/regions.npy")
GRIDS = Planned(CONFIG, WORK + "/{encoder}/grids{stage}.npy")
MAPS = Planned(CONFIG, WORK + "/{encoder}/maps.npy")


wildcard_constraints:
    encoder=rf"encoder{VARIANT}(?:\.from-\w+)?",
    stage=VARIANT,


def encoder_labels(wildcards):
    """CheXpert has labels but no reports."""
    has_reports = wildcards.dataset in CONFIG.datasets_with_reports
    return (WORK + "/labels/studies.parquet" if has_reports else DATA + "/given_labels.parquet").format(**wildcards)


def tuning_spec(wildcards):
    encoder = ENCODERS[wildcards.variant]
    values = {"weights": encoder.weights, "depth": encoder.depth, "settings": encoder.tuning}
    return encoder_spec("tune_encoder", CONFIG, encoder, **values)


def backbone_spec(wildcards):
    encoder = ENCODERS[wildcards.variant]
    values = {"weights": encoder.start, "description": describe_backbone(encoder, encoder.size)}
    return encoder_spec("prepare_backbone", CONFIG, encoder, checkpoint=encoder.checkpoint, **values)


rule tune_encoder:
    input:
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
        labels=encoder_labels,
        shards=lambda w: pixel_shards(CONFIG, w.dataset, encoder_stored_size(CONFIG, ENCODERS[w.variant])),
    output:
        backbone=ENCODER + "/tuned/backbone.safetensors",
        head=ENCODER + "/tuned/head.safetensors",
        auroc=ENCODER + "/tuned/auroc.csv",
        curve=ENCODER + "/tuned/curve.csv",
    log:
        WORK + "/logs/tune_encoder{variant}.log",
    threads: 8
    resources:
        **RESOURCES,
    params:
        spec=tuning_spec,
        files=named_files,
        machine=lambda w, input: json.dumps(
            {"gpu_batch_size": ENCODERS[w.variant].gpu_batch_size, "checkpoint_seconds": CONFIG.checkpoint_seconds}
        ),
    shell:
        RUN_WITH_MACHINE


rule import_head:
    output:
        head=ENCODER + "/checkpoint/head.safetensors",
    log:
        WORK + "/logs/import_head{variant}.log",
    localrule: True
    params:
        spec=backbone_spec,
        files=named_files,
    shell:
        RUN


rule prepare_backbone:
    input:
        tuned=lambda w: next(iter(tuned_backbone(CONFIG, w.dataset, w.variant)), []),
    output:
        backbone=ENCODER + "/backbone.safetensors",
        card=ENCODER + "/encoder.json",
    log:
        WORK + "/logs/prepare_backbone{variant}.log",
    localrule: True
    params:
        spec=backbone_spec,
        files=named_files,
    shell:
        RUN


rule embed_images:
    input:
        unpack(POOLED.inputs),
    output:
        features=POOLED.output,
    log:
        WORK + "/logs/embed_images/{encoder}.log",
    threads: 8
    resources:
        **RESOURCES,
    params:
        spec=POOLED.spec,
        files=named_files,
        machine=POOLED.machine,
    shell:
        RUN_WITH_MACHINE


# Ahead of embed_images, which then finds the pooled features in the store.
rule embed_regions:
    input:
        unpack(REGIONS.inputs),
    output:
        features=REGIONS.output,
    log:
        WORK + "/logs/embed_regions/{encoder}.log",
    priority: 1
    threads: 8
    resources:
        **RESOURCES,
    params:
        spec=REGIONS.spec,
        files=named_files,
        machine=REGIONS.machine,
    shell:
        RUN_WITH_MACHINE


rule embed_grids:
    input:
        unpack(GRIDS.inputs),
    output:
        features=GRIDS.output,
    log:
        WORK + "/logs/embed_grids/{encoder}/grids{stage}.log",
    threads: 8
    resources:
        **RESOURCES,
    params:
        spec=GRIDS.spec,
        files=named_files,
        machine=GRIDS.machine,
    shell:
        RUN_WITH_MACHINE


# What the last stage reads, for runs in which it alone learns.
use rule embed_grids as embed_maps with:
    input:
        unpack(MAPS.inputs),
    output:
        features=MAPS.output,
    log:
        WORK + "/logs/embed_maps/{encoder}.log",
    params:
        spec=MAPS.spec,
        files=named_files,
        machine=MAPS.machine,


rule fit_head:
    input:
        embeddings=ENCODER + "/embeddings.npy",
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
        labels=encoder_labels,
    output:
        head=ENCODER + "/head.safetensors",
    log:
        WORK + "/logs/fit_head{variant}.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("fit_head"),
        files=named_files,
    shell:
        RUN


rule predict_observations:
    input:
        embeddings=ENCODER + "/embeddings.npy",
        head=lambda w: head_file(CONFIG, w.dataset, w.variant),
    output:
        probabilities=ENCODER + "/probabilities.npy",
    log:
        WORK + "/logs/predict_observations{variant}.log",
    localrule: True
    params:
        spec=lambda w: spec("apply_head"),
        files=named_files,
    shell:
        RUN


rule score_encoder:
    input:
        embeddings=ENCODER + "/embeddings.npy",
        head=lambda w: head_file(CONFIG, w.dataset, w.variant),
        labelled=[DATA + "/studies.parquet", DATA + "/images.parquet", encoder_labels],
    output:
        auroc=ENCODER + "/auroc.csv",
    log:
        WORK + "/logs/score_encoder{variant}.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("apply_head"),
        files=named_files,
    shell:
        RUN
