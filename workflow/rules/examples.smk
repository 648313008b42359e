# CMCL's examples, vocabulary and tags.


rule prepare_cmcl_examples:
    input:
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
    output:
        splits=[f"{WORK}/examples/cmcl/{split}.parquet" for split in ("train", "val", "test")],
        exclusions=WORK + "/examples/cmcl/exclusions.csv",
    log:
        WORK + "/logs/prepare_cmcl_examples.log",
    params:
        spec=lambda w: spec("prepare_cmcl_examples", per_example=CMCL.images_per_example(w.dataset)),
    shell:
        RUN + "--studies {input.studies:q} --images {input.images:q} --splits {output.splits:q} "
        "--exclusions {output.exclusions:q}"


rule build_vocabulary:
    input:
        WORK + "/examples/cmcl/train.parquet",
    output:
        WORK + "/examples/cmcl/vocabulary.json",
    log:
        WORK + "/logs/build_vocabulary.log",
    params:
        spec=lambda w: spec("build_vocabulary", min_count=CMCL.min_word_count(w.dataset)),
    shell:
        RUN + "--examples {input:q} --vocabulary {output:q}"


rule collect_tags:
    input:
        studies=DATA + "/studies.parquet",
        labels=lambda w: CMCL.tag_labels(w.dataset),
    output:
        WORK + "/examples/cmcl/tags.parquet",
    log:
        WORK + "/logs/collect_tags.log",
    params:
        spec=spec("collect_tags"),
    shell:
        RUN + "--studies {input.studies:q} --labels {input.labels:q} --tags {output:q}"
