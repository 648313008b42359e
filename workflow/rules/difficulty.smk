# CMCL's four difficulty scores, and the user's own. Only training examples enter them.

from cxr_curriculum.experiments import BASELINE_MODEL

TRAIN_EXAMPLES = WORK + "/examples/cmcl/train.parquet"
OWN_SCORES = CONFIG.extensions.difficulties


rule score_d1:
    input:
        examples=TRAIN_EXAMPLES,
        embeddings=WORK + "/encoder/embeddings.npy",
        labels=WORK + "/labels/studies.parquet",
    output:
        WORK + "/difficulty/d1.parquet",
    log:
        WORK + "/logs/score_d1.log",
    params:
        spec=spec("score_d1"),
    shell:
        RUN + "--examples {input.examples:q} --embeddings {input.embeddings:q} --labels {input.labels:q} "
        "--scores {output:q}"


rule score_d2:
    input:
        examples=TRAIN_EXAMPLES,
        probabilities=WORK + "/encoder/probabilities.npy",
    output:
        WORK + "/difficulty/d2.parquet",
    log:
        WORK + "/logs/score_d2.log",
    params:
        spec=spec("score_d2"),
    shell:
        RUN + "--examples {input.examples:q} --probabilities {input.probabilities:q} --scores {output:q}"


rule score_d3:
    input:
        TRAIN_EXAMPLES,
    output:
        WORK + "/difficulty/d3.parquet",
    log:
        WORK + "/logs/score_d3.log",
    params:
        spec=spec("score_d3", normal_words=CONFIG.cmcl.difficulty.normal_words),
    shell:
        RUN + "--examples {input:q} --scores {output:q}"


rule score_d4:
    input:
        unpack(lambda w: CMCL.trained_inputs(w.dataset, BASELINE_MODEL, w.seed)),
        examples=TRAIN_EXAMPLES,
    output:
        WORK + "/difficulty/d4/seed{seed}.parquet",
    log:
        WORK + "/logs/score_d4/seed{seed}.log",
    params:
        spec=spec("score_d4", loads=[CMCL.model(BASELINE_MODEL).path], reduction=CONFIG.cmcl.difficulty.d4),
    shell:
        RUN + "--examples {input.examples:q} --embeddings {input.embeddings:q} --model {input.model:q} "
        "--weights {input.weights:q} --scores {output:q}"


rule score_own_difficulty:
    input:
        examples=TRAIN_EXAMPLES,
        file=lambda w: OWN_SCORES[w.name].file or [],
    output:
        WORK + "/difficulty/{name}.parquet",
    log:
        WORK + "/logs/score_own_difficulty/{name}.log",
    wildcard_constraints:
        name=one_of(OWN_SCORES),
    params:
        spec=lambda w: spec(
            "score_own_difficulty",
            loads=[path] if (path := OWN_SCORES[w.name].path) else [],
            function=path,
            encoding=OWN_SCORES[w.name].encoding,
        ),
    shell:
        RUN + "--examples {input.examples:q} --file {input.file:q} --scores {output:q}"
