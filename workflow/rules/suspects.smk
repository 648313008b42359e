# The training studies whose report most likely belongs to another image. The test split never enters them.

from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.figures import image_files, origin_of
from cxr_curriculum.plan.suspects import EVIDENCE

PAIR_EVIDENCE = Planned(CONFIG, f"{WORK}/{EVIDENCE}")
SUSPECT_FILES = ["suspect_pairs.csv", "suspect_pairs.html"]


def suspects_images(wildcards):
    return image_files(CONFIG, experiments_of(CONFIG)[CONFIG.suspect_pairs.experiment].data.shares(wildcards.dataset))


rule weigh_pairs:
    input:
        unpack(PAIR_EVIDENCE.inputs),
    output:
        evidence=PAIR_EVIDENCE.output,
    log:
        WORK + "/logs/weigh_pairs/seed{seed}.log",
    resources:
        **RESOURCES,
    params:
        spec=PAIR_EVIDENCE.spec,
        files=named_files,
    shell:
        RUN


rule write_suspects:
    input:
        unpack(suspects_images),
        evidence=[f"{WORK}/{EVIDENCE.format(seed=seed)}" for seed in CONFIG.seeds],
    output:
        table=f"{WORK}/{SUSPECT_FILES[0]}",
        page=f"{WORK}/{SUSPECT_FILES[1]}",
    log:
        WORK + "/logs/write_suspects.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("write_suspects", settings=CONFIG.suspect_pairs, origin=origin_of(CONFIG, w.dataset)),
        files=named_files,
    shell:
        RUN


rule publish_suspects:
    input:
        sources=[f"{CONFIG.work_folder(CONFIG.dataset)}/{file}" for file in SUSPECT_FILES],
    output:
        copies=[f"results/{file}" for file in SUSPECT_FILES],
    log:
        "results/logs/publish/suspect_pairs.log",
    localrule: True
    params:
        spec=lambda w: spec("publish"),
        files=named_files,
    shell:
        RUN


ruleorder: publish_suspects > publish
