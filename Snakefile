# From chest X-rays and their reports to the tables of CMCL and GIT-CXR. Choices go in config.yaml.

from pathlib import Path

from cxr_curriculum.installation import ENVIRONMENT, RULES
from cxr_curriculum.pipeline.config import checked
from cxr_curriculum.pipeline.figures import CMCL_FIGURES, GIT_EXAMPLES, GIT_FIGURES, LABEL_MIX, figure_files


# With --directory, that folder's own config.yaml wins over the one beside this file.
configfile: checked("config.yaml" if Path("config.yaml").exists() else Path(workflow.basedir) / "config.yaml")


include: RULES / "common.smk"


for stage in sorted(set(RULES.glob("*.smk")) - {RULES / "common.smk"}):

    include: stage


if OWN_ENVIRONMENT:
    for each in workflow.rules:
        each.conda_env = str(ENVIRONMENT) if each.shellcmd else None


rule cmcl:
    """CMCL's ablation with its controls and figures."""
    default_target: True
    input:
        expand("results/tables/{name}.{suffix}", name=["table4", "controls"], suffix=["csv", "md", "tex"]),
        [file for name in CMCL_FIGURES for file in figure_files("results", name)],


rule cmcl_models:
    """CMCL's six models, with and without the curriculum."""
    input:
        expand("results/tables/table{number}.{suffix}", number=[1, 2], suffix=["csv", "md", "tex"]),


rule gitcxr:
    """GIT-CXR's three tables, its examples and its two figures."""
    input:
        expand("results/tables/gitcxr_table{number}.{suffix}", number=[1, 2, 3], suffix=["csv", "md", "tex"]),
        f"results/tables/{GIT_EXAMPLES}.csv",
        [file for name in GIT_FIGURES for file in figure_files("results", name)],


rule beyond:
    """The experiments that neither paper ran, and our best recipe beside its controls."""
    input:
        expand("results/tables/{name}.{suffix}", name=["beyond", "best_controls"], suffix=["csv", "md", "tex"]),
        figure_files("results", LABEL_MIX),


rule baselines:
    """R2Gen and the field's other usual baselines, beside our best recipe, the controls and the published figures."""
    input:
        expand("results/tables/baselines.{suffix}", suffix=["csv", "md", "tex"]),


rule findings:
    """CNN-HLSTM told the findings, with and without CMCL, and our recipe with a threshold for each finding."""
    input:
        expand("results/tables/{name}.{suffix}", name=["told_findings", "best_by_finding"], suffix=["csv", "md", "tex"]),
