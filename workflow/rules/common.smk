# The validated settings, the folders, and what opens a run.

import sys

from snakemake.settings.types import DeploymentMethod

from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime.launch import preload
from cxr_curriculum.engine import cluster
from cxr_curriculum.engine import dag
from cxr_curriculum.plan.checks import opening_line, preflight
from cxr_curriculum.config.reading import as_typed, load_config
from cxr_curriculum.pipeline.config import checked
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.engine.lookup import Planned
from cxr_curriculum.plan.recipes import VARIANT
from cxr_curriculum.plan.report import withdraw_full_pages
from cxr_curriculum.plan.specs import RUN, RUN_WITH_MACHINE, job_python, named_files, one_of, spec
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.engine.terminal import Terminal

with stop_on_mistake():
    for file in workflow.configfiles:
        checked(file)
    CONFIG = load_config(as_typed(config, workflow.config_settings))
    if not workflow.output_settings.dryrun:
        withdraw_full_pages(CONFIG)
    check_design(CONFIG)

DATA = "results/{dataset}"
WORK = f"{DATA}/{CONFIG.preset}"
RUN_DIR = WORK + "/runs/{system}/seed{seed}"
OWN_ENVIRONMENT = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = job_python(OWN_ENVIRONMENT)
dag.never_stale(workflow, PYTHON)
cluster.schedule(workflow, CONFIG)
TERMINAL = Terminal(workflow)


wildcard_constraints:
    dataset=one_of(CONFIG.datasets),
    system=r"[\w.-]+",
    family=r"[\w-]+",
    seed=r"\d+",
    variant=VARIANT,


def shards_of(wildcards):
    return pixel_shards(CONFIG, wildcards.dataset)


def in_use(wildcards):
    from cxr_curriculum.commands.upkeep.results import targets_in_use

    return targets_in_use(CONFIG)


# For the commands that look after the store, which only ever plan it.
rule in_use:
    input:
        in_use,


onstart:
    print(opening_line(CONFIG, workflow.non_local_exec), file=sys.stderr)
    preflight(CONFIG, list(workflow.dag.needrun_jobs()), workflow.non_local_exec, OWN_ENVIRONMENT)
    dag.begin(workflow, CONFIG)
    preload(workflow.dag.needrun_jobs(), PYTHON, plainly=workflow.non_local_exec or OWN_ENVIRONMENT)
    TERMINAL.begin()


onsuccess:
    TERMINAL.end(succeeded=True)


onerror:
    TERMINAL.end(succeeded=False)
