# Figures, and the table of scored examples. Nothing depends on them, so editing one trains nothing.

from cxr_curriculum.pipeline.figures import EXTREMES, LABEL_MIX, figure_files
from cxr_curriculum.plan import figures as drawn
from cxr_curriculum.plan.curves import curves_of
from cxr_curriculum.plan.experiments import BASELINE_MODEL, experiments_of
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import tables_of

SHOWN_SEED = CONFIG.seeds[0]
FULL_INDEX = f"{WORK}/curricula/{drawn.FULL_CMCL}/seed{SHOWN_SEED}.parquet"


def figure_spec(script, wildcards, **values):
    return spec(script, origin=drawn.origin_of(CONFIG, wildcards.dataset), **values)


def attention_spec(wildcards):
    model, words = experiments_of(CONFIG)[wildcards.system].method.model, CONFIG.curriculum.difficulty.normal_words
    values = {"model": model, "system": wildcards.system, "normal_words": words, "seed": SHOWN_SEED}
    return figure_spec("draw_attention", wildcards, loads=[model], **values)


def curves_spec(wildcards):
    table, curves = tables_of(CONFIG)[wildcards.table], curves_of(CONFIG, wildcards.table, wildcards.dataset)
    return figure_spec(
        "draw_curves", wildcards, title=table.title or wildcards.table, curves=curves, metrics=table.metrics
    )


def run_files(*names):
    """An input function for these files of every run behind a table."""
    return lambda w: [
        file for row in drawn.table_runs(CONFIG, w.table, w.dataset) for name in names for file in row.files(name)
    ]


def score_extremes_spec(wildcards):
    score, experiment = drawn.drawn_scores(CONFIG)[wildcards.drawn]
    note = f"{experiment}, mean of the seeds {', '.join(map(str, CONFIG.seeds))}"
    return figure_spec("draw_score_extremes", wildcards, name=score, note=note)


def learnt_from(system, need):
    """An input function for one of the files that this system's shown seed is trained on."""
    return lambda w: plan_of(CONFIG, w.dataset).training_file(system, need).format(seed=SHOWN_SEED)


rule draw_curves:
    input:
        table=WORK + "/tables/{table}.csv",
    output:
        figure=figure_files(WORK, "{table}_curve"),
    log:
        WORK + "/logs/draw_curves/{table}.log",
    wildcard_constraints:
        table=one_of(tables_of(CONFIG)),
    localrule: True
    params:
        spec=curves_spec,
        files=named_files,
    shell:
        RUN


rule draw_training:
    input:
        curves=lambda w: [path for row in drawn.trained_rows(CONFIG, w.dataset) for path in row.curves],
        traces=lambda w: [row.trace for row in drawn.trained_rows(CONFIG, w.dataset) if row.chooses],
        durations=[f"{WORK}/curricula/{BASELINE_MODEL}/seed{seed}.duration.json" for seed in CONFIG.seeds],
    output:
        validation=figure_files(WORK, "validation_curves"),
        schedule=figure_files(WORK, "curriculum_schedule"),
    log:
        WORK + "/logs/draw_training.log",
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_training", w, rows=drawn.trained_rows(CONFIG, w.dataset), seed=SHOWN_SEED),
        files=named_files,
    shell:
        RUN


rule draw_validation:
    input:
        runs=run_files("curves.parquet", "provenance.json"),
    output:
        figure=figure_files(WORK, "{table}_validation"),
    log:
        WORK + "/logs/draw_validation/{table}.log",
    wildcard_constraints:
        table=one_of(tables_of(CONFIG)),
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_validation", w, rows=drawn.table_runs(CONFIG, w.table, w.dataset)),
        files=named_files,
    shell:
        RUN


rule draw_schedules:
    input:
        runs=run_files("trace.parquet"),
    output:
        figure=figure_files(WORK, "{table}_schedule"),
    log:
        WORK + "/logs/draw_schedules/{table}.log",
    wildcard_constraints:
        # `curriculum_schedule` is Table 4's.
        table=one_of(tables_of(CONFIG).keys() - {"curriculum"}),
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_schedules", w, rows=drawn.table_runs(CONFIG, w.table, w.dataset)),
        files=named_files,
    shell:
        RUN


rule draw_score_extremes:
    input:
        unpack(lambda w: drawn.extremes_inputs(CONFIG, w.dataset, w.drawn)),
    output:
        figure=figure_files(WORK, "extremes_{drawn}"),
    log:
        WORK + "/logs/draw_extremes/{drawn}.log",
    wildcard_constraints:
        drawn=one_of(drawn.drawn_scores(CONFIG)),
    resources:
        **RESOURCES,
    params:
        spec=score_extremes_spec,
        files=named_files,
    shell:
        RUN


rule draw_correlation:
    input:
        order=FULL_INDEX,
    output:
        figure=figure_files(WORK, "difficulty_correlation"),
    log:
        WORK + "/logs/draw_correlation.log",
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_correlation", w, seed=SHOWN_SEED),
        files=named_files,
    shell:
        RUN


rule draw_extremes:
    input:
        unpack(lambda w: drawn.image_files(CONFIG, CONFIG.data.shares(w.dataset))),
        order=FULL_INDEX,
        examples=learnt_from(drawn.FULL_CMCL, "train"),
    output:
        figures=[file for name in EXTREMES for file in figure_files(WORK, name)],
    log:
        WORK + "/logs/draw_extremes.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: figure_spec("draw_extremes", w, seed=SHOWN_SEED),
        files=named_files,
    shell:
        RUN


rule draw_attention:
    input:
        unpack(lambda w: drawn.attention_inputs(CONFIG, w.dataset, w.system)),
        images=DATA + "/images.parquet",
        shards=shards_of,
    output:
        figure=figure_files(WORK, "attention_{system}"),
    log:
        WORK + "/logs/draw_attention/{system}.log",
    wildcard_constraints:
        system=one_of(drawn.attention_systems(CONFIG)),
    resources:
        **RESOURCES,
    params:
        spec=attention_spec,
        files=named_files,
    shell:
        RUN


rule draw_label_mix:
    input:
        order=f"{WORK}/curricula/{drawn.REWEIGHTED}/seed{SHOWN_SEED}.parquet",
        examples=learnt_from(drawn.REWEIGHTED, "train"),
        labels=learnt_from(drawn.REWEIGHTED, "labels"),
    output:
        figure=figure_files(WORK, LABEL_MIX),
    log:
        WORK + "/logs/draw_label_mix.log",
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_label_mix", w, note=f"seed {SHOWN_SEED}, labeller {CONFIG.labeller.name}"),
        files=named_files,
    shell:
        RUN


# {pair} is `gitcxr`, for the paper's own comparison, or any two systems joined by "+".
rule draw_lengths:
    input:
        scores=lambda w: drawn.pair_scores(CONFIG, w.dataset, w.pair),
    output:
        by_length=figure_files(WORK, "{pair}_figure3"),
        lengths=figure_files(WORK, "{pair}_figure4"),
    log:
        WORK + "/logs/draw_lengths/{pair}.log",
    wildcard_constraints:
        pair=drawn.PAIR_PATTERN,
    localrule: True
    params:
        spec=lambda w: figure_spec("draw_lengths", w, scoring=CONFIG.scoring, labeller=CONFIG.labeller.name),
        files=named_files,
    shell:
        RUN


rule choose_examples:
    input:
        scores=lambda w: drawn.pair_scores(CONFIG, w.dataset, w.pair),
        predictions=lambda w: drawn.first_predictions(
            CONFIG, w.dataset, drawn.comparable_systems(CONFIG, w.dataset, w.pair)
        ),
    output:
        csv=WORK + "/tables/{pair}_examples.csv",
        others=[WORK + "/tables/{pair}_examples" + suffix for suffix in (".md", ".tex", ".parquet")],
    log:
        WORK + "/logs/choose_examples/{pair}.log",
    wildcard_constraints:
        pair=drawn.PAIR_PATTERN,
    localrule: True
    params:
        spec=lambda w: figure_spec("choose_examples", w, systems=drawn.pair_systems(w.pair), seed=SHOWN_SEED),
        files=named_files,
    shell:
        RUN
