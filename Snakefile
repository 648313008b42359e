"""From chest X-rays and their reports to the tables of CMCL and GIT-CXR. Choices go in config.yaml."""

import sys
from pathlib import Path

from cxr_curriculum.config import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import RULES, SCRIPTS
from cxr_curriculum.planning.cmcl import CmclPlan
from cxr_curriculum.planning.specs import RUN, one_of, spec


# With --directory, that folder's own config.yaml wins over the one beside this file.
configfile: "config.yaml" if Path("config.yaml").exists() else Path(workflow.basedir) / "config.yaml"


try:
    CONFIG = load_config(config)
except UserError as error:
    sys.exit(f"Error: {error}")

PYTHON = sys.executable
CMCL = CmclPlan(CONFIG)
DATA = "results/{dataset}"
WORK = f"{DATA}/{CONFIG.preset}"
RUN_DIR = WORK + "/runs/{system}/seed{seed}"


wildcard_constraints:
    dataset="|".join(CONFIG.datasets),
    system=r"[\w.-]+",
    seed=r"\d+",
    split="train|val|test",


for stage in sorted(RULES.glob("*.smk")):

    include: stage
