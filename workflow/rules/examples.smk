# Each method's examples, and the files that it wants made from them before it trains.

EXAMPLES = Planned(CONFIG, WORK + "/examples/{family}/train.parquet")
PREPARED = Planned(CONFIG, WORK + "/{file}")


rule prepare_examples:
    input:
        unpack(EXAMPLES.inputs),
    output:
        splits=[WORK + "/examples/{family}/" + split + ".parquet" for split in ("train", "val", "test")],
        exclusions=WORK + "/examples/{family}/exclusions.csv",
    log:
        WORK + "/logs/prepare_examples/{family}.log",
    resources:
        **RESOURCES,
    params:
        spec=EXAMPLES.spec,
        files=named_files,
    shell:
        RUN


rule prepare:
    input:
        unpack(PREPARED.inputs),
    output:
        output=PREPARED.output,
    log:
        WORK + "/logs/prepare/{file}.log",
    wildcard_constraints:
        file=prepared_files(CONFIG),
    resources:
        **RESOURCES,
    params:
        spec=PREPARED.spec,
        files=named_files,
    shell:
        RUN


# Those that take seconds are not worth a place in a cluster's queue.
use rule prepare as prepare_locally with:
    wildcard_constraints:
        file=quick_files(CONFIG, "prepare", "{}"),
    localrule: True


ruleorder: prepare_locally > prepare
