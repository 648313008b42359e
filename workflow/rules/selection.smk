# What a run with `data` learns from: a share of the patients, swapped reports, or several datasets.

SELECTION = WORK + "/selections/{selection}/seed{seed}"
OVERLAP = Planned(CONFIG, WORK + "/selections/overlap-{mixture}.csv")
SELECTED_STUDIES = Planned(CONFIG, SELECTION + "/studies.parquet")
SELECTED_EXAMPLES = Planned(CONFIG, SELECTION + "/examples/{family}/train.parquet")
SELECTED_PROBABILITIES = Planned(CONFIG, SELECTION + "/probabilities{variant}.npy")


wildcard_constraints:
    selection=r"[\w.+-]+",


rule find_overlap:
    input:
        unpack(OVERLAP.inputs),
    output:
        overlap=OVERLAP.output,
    log:
        WORK + "/logs/find_overlap/{mixture}.log",
    resources:
        **RESOURCES,
    params:
        spec=OVERLAP.spec,
        files=named_files,
    shell:
        RUN


rule select_studies:
    input:
        unpack(SELECTED_STUDIES.inputs),
    output:
        studies=SELECTED_STUDIES.output,
        images=SELECTION + "/images.parquet",
        swapped=SELECTION + "/swapped.csv",
    log:
        WORK + "/logs/select_studies/{selection}/seed{seed}.log",
    resources:
        **RESOURCES,
    params:
        spec=SELECTED_STUDIES.spec,
        files=named_files,
    shell:
        RUN


rule select_examples:
    input:
        unpack(SELECTED_EXAMPLES.inputs),
    output:
        splits=[SELECTION + "/examples/{family}/" + split + ".parquet" for split in ("train", "val")],
        exclusions=SELECTION + "/examples/{family}/exclusions.csv",
    log:
        WORK + "/logs/select_examples/{selection}/seed{seed}/{family}.log",
    resources:
        **RESOURCES,
    params:
        spec=SELECTED_EXAMPLES.spec,
        files=named_files,
    shell:
        RUN


rule select_probabilities:
    input:
        unpack(SELECTED_PROBABILITIES.inputs),
    output:
        probabilities=SELECTED_PROBABILITIES.output,
    log:
        WORK + "/logs/select_probabilities/{selection}/seed{seed}{variant}.log",
    resources:
        **RESOURCES,
    params:
        spec=SELECTED_PROBABILITIES.spec,
        files=named_files,
    shell:
        RUN
