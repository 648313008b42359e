# Each report's counts and labels, and the tables made from them.

from cxr_curriculum.plan.scores import score_group, scorers_found, table_plan
from cxr_curriculum.plan.tables import tables_of


def group_of(wildcards):
    return score_group(CONFIG, wildcards.scored, wildcards.dataset)


def score_spec(wildcards):
    group = group_of(wildcards)
    return spec("score", loads=group.modules(), group=group, found=scorers_found(group, OWN_ENVIRONMENT))


# {scored} is a table's name, or any systems joined by "+".
rule score:
    input:
        predictions=lambda w: group_of(w).prediction_files(),
        references=lambda w: group_of(w).reference_files(),
        labels=WORK + "/labels/predictions-{scored}.parquet",
    output:
        scores=WORK + "/scores/{scored}.parquet",
    log:
        WORK + "/logs/score/{scored}.log",
    wildcard_constraints:
        scored=r"[\w.+-]+",
    resources:
        **RESOURCES,
    params:
        spec=score_spec,
        files=named_files,
    shell:
        RUN


rule tabulate_scores:
    input:
        files=lambda w: table_plan(CONFIG, w.table, w.dataset).files(),
    output:
        csv=WORK + "/tables/{table}.csv",
        markdown=WORK + "/tables/{table}.md",
        latex=WORK + "/tables/{table}.tex",
        comparisons=WORK + "/tables/{table}.comparisons.csv",
    log:
        WORK + "/logs/tabulate_scores/{table}.log",
    wildcard_constraints:
        table=one_of(tables_of(CONFIG)),
    localrule: True
    params:
        spec=lambda w: spec("tabulate_scores", plan=table_plan(CONFIG, w.table, w.dataset), scoring=CONFIG.scoring),
        files=named_files,
    shell:
        RUN
