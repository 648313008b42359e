# The validated settings, the folders, and what opens and closes a run.

from cxr_curriculum.engine import run as engine
from cxr_curriculum.engine.patch import never_stale, with_one_timer
from cxr_curriculum.engine.resources import resource_functions
from cxr_curriculum.engine.rules import RUN, RUN_WITH_MACHINE, Planned, job_python, named_files, one_of
from cxr_curriculum.engine.rules import prepared_files, quick_files, uses_conda
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.ingest import pixel_shards, size_in
from cxr_curriculum.plan.recipes import VARIANT
from cxr_curriculum.plan.specs import spec

CONFIG = engine.checked_config(workflow)
DATA = "results/{dataset}"
WORK = f"{DATA}/{CONFIG.preset}"
RUN_DIR = WORK + "/runs/{system}/seed{seed}"
OWN_ENVIRONMENT = uses_conda(workflow)
PYTHON = job_python(OWN_ENVIRONMENT)
RESOURCES = resource_functions(workflow, CONFIG)
never_stale(workflow, PYTHON)
with_one_timer()


wildcard_constraints:
    dataset=one_of(CONFIG.datasets),
    system=r"[\w.-]+",
    family=r"[\w-]+",
    seed=r"\d+",
    variant=VARIANT,
    size=r"(?:/\d+)?",


def shards_of(wildcards):
    return pixel_shards(CONFIG, wildcards.dataset, size_in(wildcards.get("size", "")))


onstart:
    engine.start(workflow, CONFIG)


onsuccess:
    engine.finish(workflow, succeeded=True)


onerror:
    engine.finish(workflow, succeeded=False)
