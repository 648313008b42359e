# The pages of results, and copies of the current dataset's and preset's results under results/.

import functools
import os

from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.pipeline.figures import figure_files
from cxr_curriculum.plan.curves import has_curves
from cxr_curriculum.plan.figures import no_such_figure, origin_of
from cxr_curriculum.plan.report import report_inputs, report_plan
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.tables import tables_of

CURRENT = f"results/{CONFIG.dataset}/{CONFIG.preset}"
TABLE_FILES = ["tables/{name}.csv", "tables/{name}.md", "tables/{name}.tex"]
COMPARISONS = "tables/{name}.comparisons.csv"


# Cached, because the plan looks at files that change while the workflow runs.
@functools.cache
def page_plan(dataset, page):
    return report_plan(CONFIG, dataset, workflow.dag_settings.targets, shareable=page == "report_shareable")


rule write_report:
    input:
        files=lambda w: report_inputs(CONFIG, page_plan(w.dataset, w.page)),
    output:
        page=WORK + "/{page}.html",
    log:
        WORK + "/logs/write_{page}.log",
    wildcard_constraints:
        page="report|report_shareable",
    localrule: True
    params:
        spec=lambda w: spec("write_report", plan=page_plan(w.dataset, w.page)),
        files=named_files,
    shell:
        RUN


def forest_spec(wildcards):
    plan, origin = table_plan(CONFIG, wildcards.table, wildcards.dataset), origin_of(CONFIG, wildcards.dataset)
    return spec("draw_forest", plan=plan, origin=origin)


rule draw_forest:
    input:
        table=WORK + "/tables/{table}.csv",
        comparisons=WORK + "/tables/{table}.comparisons.csv",
    output:
        figure=figure_files(WORK, "{table}_forest"),
    log:
        WORK + "/logs/draw_forest/{table}.log",
    wildcard_constraints:
        table=one_of(name for name, table in tables_of(CONFIG).items() if not table.by_observation),
    localrule: True
    params:
        spec=forest_spec,
        files=named_files,
    shell:
        RUN


def curve_beside(wildcards):
    """A table of the user's with a grid over numbers brings its figure along."""
    is_drawn = wildcards.name in CONFIG.tables and has_curves(CONFIG, wildcards.name)
    return figure_files("results", f"{wildcards.name}_curve") if is_drawn else []


# All of a table's or figure's files go together, so that none is left from other settings.
rule publish_table:
    input:
        sources=[f"{CURRENT}/{file}" for file in (*TABLE_FILES, COMPARISONS)],
        curve=curve_beside,
    output:
        copies=[f"results/{file}" for file in (*TABLE_FILES, COMPARISONS)],
    log:
        "results/logs/publish/tables/{name}.log",
    wildcard_constraints:
        name=one_of(tables_of(CONFIG)),
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN


# A table of ratings or examples, which has no file of comparisons.
rule publish_other_table:
    input:
        sources=[f"{CURRENT}/{file}" for file in TABLE_FILES],
    output:
        copies=[f"results/{file}" for file in TABLE_FILES],
    log:
        "results/logs/publish/tables/{name}.log",
    wildcard_constraints:
        name=rf"(?!(?:{one_of(tables_of(CONFIG))})\.(?:csv|md|tex|comparisons\.csv)$)[^/]+",
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN


@stop_on_mistake()
def drawn_figure(wildcards):
    """The rules say which figures exist, since a project's own Snakefile may add some."""
    sources = figure_files(CURRENT, wildcards.name)
    files, others = sources + figure_files("results", wildcards.name), (
        each for each in workflow.rules if each.name != "publish_figure"
    )
    if not any(each.is_producer(file) for each in others for file in files) and not any(map(os.path.exists, files)):
        raise no_such_figure(CONFIG, wildcards.name)
    return sources


rule publish_figure:
    input:
        sources=drawn_figure,
    output:
        copies=figure_files("results", "{name}"),
    log:
        "results/logs/publish/figures/{name}.log",
    wildcard_constraints:
        name=r"[^/]+(?<!\.paper)",
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN


rule publish:
    input:
        sources=CURRENT + "/{file}",
        linked=lambda w: ["results/errors.html"] if w.file == "report.html" and not CONFIG.report.shareable else [],
    output:
        copies="results/{file}",
    log:
        "results/logs/publish/{file}.log",
    wildcard_constraints:
        file=r"tables/[^/]+\.parquet|[^/]+\.html",
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN
