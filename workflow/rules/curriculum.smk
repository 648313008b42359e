# Difficulty scores, the curriculum length T, and the index files that list each curriculum. Only training examples
# enter them.

DIFFICULTY = Planned(CONFIG, WORK + "/difficulty/{score}.parquet")
DURATION = Planned(CONFIG, WORK + "/curricula/{system}/seed{seed}{variant}.duration.json")
ORDER = Planned(CONFIG, WORK + "/curricula/{system}/seed{seed}.parquet")


rule score_difficulty:
    input:
        unpack(DIFFICULTY.inputs),
    output:
        scores=DIFFICULTY.output,
    log:
        WORK + "/logs/score_difficulty/{score}.log",
    resources:
        **RESOURCES,
    params:
        spec=DIFFICULTY.spec,
        files=named_files,
        machine=DIFFICULTY.machine,
    shell:
        RUN_WITH_MACHINE


rule set_duration:
    input:
        unpack(DURATION.inputs),
    output:
        duration=DURATION.output,
    log:
        WORK + "/logs/set_duration/{system}/seed{seed}{variant}.log",
    localrule: True
    params:
        spec=DURATION.spec,
        files=named_files,
    shell:
        RUN


rule order_examples:
    input:
        unpack(ORDER.inputs),
    output:
        order=ORDER.output,
    log:
        WORK + "/logs/order_examples/{system}/seed{seed}.log",
    localrule: True
    params:
        spec=ORDER.spec,
        files=named_files,
    shell:
        RUN


# Those that take seconds are not worth a place in a cluster's queue.
use rule score_difficulty as score_difficulty_locally with:
    wildcard_constraints:
        score=quick_files(CONFIG, "score_difficulty", "difficulty/{}.parquet"),
    localrule: True


ruleorder: score_difficulty_locally > score_difficulty
