# The curriculum length T, and the index files that list each curriculum from easy to hard.

from cxr_curriculum.experiments import lstm_experiments


rule set_duration:
    input:
        curves=lambda w: CMCL.baseline_curves(w.dataset, w.system, w.seed),
        examples=WORK + "/examples/cmcl/train.parquet",
    output:
        WORK + "/curricula/{system}/seed{seed}.duration.json",
    log:
        WORK + "/logs/set_duration/{system}/seed{seed}.log",
    params:
        spec=CMCL.duration_spec(),
    shell:
        RUN + "--curves {input.curves:q} --examples {input.examples:q} --duration {output:q}"


rule order_examples:
    input:
        lambda w: CMCL.score_files(w.dataset, w.system, w.seed),
    output:
        WORK + "/curricula/{system}/seed{seed}.parquet",
    log:
        WORK + "/logs/order_examples/{system}/seed{seed}.log",
    wildcard_constraints:
        system=one_of(name for name, experiment in lstm_experiments(CONFIG).items() if experiment.route),
    params:
        spec=lambda w: spec(
            "order_examples",
            names=CMCL.experiment(w.system).difficulties,
            fuse=CONFIG.cmcl.fuse if CMCL.experiment(w.system).route == "fuse" else None,
            seed=int(w.seed),
        ),
    shell:
        RUN + "--scores {input:q} --index {output:q}"
