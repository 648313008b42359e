# errors.html, and figures of the studies that were chosen there.

from cxr_curriculum.plan.errors import errors_plan, examples_plan

EXAMPLE_FILES = ["figures/examples/{name}.pdf", "figures/examples/{name}.tex", "figures/examples/{name}-xrays.pdf"]


rule write_errors:
    input:
        files=lambda w: errors_plan(CONFIG, w.dataset).files(),
    output:
        page=WORK + "/errors.html",
    log:
        WORK + "/logs/write_errors.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("write_errors", plan=errors_plan(CONFIG, w.dataset)),
        files=named_files,
    shell:
        RUN


def examples_spec(wildcards):
    plan = examples_plan(CONFIG, wildcards.dataset, wildcards.name)
    return spec("draw_examples", plan=plan, studies=CONFIG.example_figures[wildcards.name].studies)


rule draw_examples:
    input:
        files=lambda w: examples_plan(CONFIG, w.dataset, w.name).files(),
    output:
        figure=f"{WORK}/{EXAMPLE_FILES[0]}",
        latex=f"{WORK}/{EXAMPLE_FILES[1]}",
        xrays=f"{WORK}/{EXAMPLE_FILES[2]}",
    log:
        WORK + "/logs/draw_examples/{name}.log",
    wildcard_constraints:
        name=one_of(CONFIG.example_figures),
    localrule: True
    params:
        spec=examples_spec,
        files=named_files,
    shell:
        RUN


rule publish_examples:
    input:
        sources=[f"{CONFIG.work_folder(CONFIG.dataset)}/{file}" for file in EXAMPLE_FILES],
    output:
        copies=[f"results/{file}" for file in EXAMPLE_FILES],
    log:
        "results/logs/publish/examples/{name}.log",
    wildcard_constraints:
        name=one_of(CONFIG.example_figures),
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN
