# A dataset's own files to tables and pixels: catalogue, sections, decoding in shards, and the dataset's summary.

from cxr_curriculum.plan.ingest import DEMO_MANIFEST, catalogue_spec, crop_spec, decode_spec, download_spec

CATALOGUE = DATA + "/catalogue"


rule draw_demo:
    output:
        manifest=DEMO_MANIFEST,
    log:
        "results/demo/logs/draw_demo.log",
    localrule: True
    threads: 2
    params:
        spec=lambda w: spec("draw_demo", studies=CONFIG.datasets["demo"].studies),
        files=named_files,
    shell:
        RUN


# Runs only when named. The archives are not its outputs, since Snakemake deletes those before a job.
rule download_iu_xray:
    log:
        "results/iu_xray/logs/download_iu_xray.log",
    localrule: True
    params:
        spec=lambda w: download_spec(CONFIG),
        files=named_files,
    shell:
        RUN


rule catalogue_dataset:
    input:
        manifest=lambda w: DEMO_MANIFEST if CONFIG.datasets[w.dataset].layout == "demo" else [],
    output:
        studies=CATALOGUE + "/studies.parquet",
        images=CATALOGUE + "/images.parquet",
        labels=CATALOGUE + "/labels.parquet",
        exclusions=CATALOGUE + "/exclusions.parquet",
        source=CATALOGUE + "/source.json",
    log:
        DATA + "/logs/catalogue_dataset.log",
    localrule: True
    params:
        spec=lambda w: catalogue_spec(CONFIG, w.dataset),
        files=named_files,
    shell:
        RUN


rule extract_sections:
    input:
        studies=CATALOGUE + "/studies.parquet",
    output:
        sections=CATALOGUE + "/sections.parquet",
    log:
        DATA + "/logs/extract_sections.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("extract_sections", extra_headers=CONFIG.datasets[w.dataset].section_headers),
        files=named_files,
    shell:
        RUN


rule decode_images:
    input:
        images=CATALOGUE + "/images.parquet",
        source=CATALOGUE + "/source.json",
    output:
        pixels=DATA + "/pixels{size}/shard-{shard}.parquet",
    log:
        DATA + "/logs/decode_images{size}/{shard}.log",
    wildcard_constraints:
        shard=r"\d+",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: decode_spec(CONFIG, w.dataset, int(w.shard), size_in(w.size)),
        files=named_files,
    shell:
        RUN


rule assemble_dataset:
    input:
        sections=CATALOGUE + "/sections.parquet",
        listed_images=CATALOGUE + "/images.parquet",
        listed_labels=CATALOGUE + "/labels.parquet",
        listed_exclusions=CATALOGUE + "/exclusions.parquet",
        shards=shards_of,
    output:
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
        labels=DATA + "/given_labels.parquet",
        exclusions=DATA + "/exclusions.csv",
        attributes=DATA + "/attributes.parquet",
    log:
        DATA + "/logs/assemble_dataset.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec(
            "assemble_dataset", **CONFIG.datasets[w.dataset].model_dump(include={"guess_views", "max_lost_share"})
        ),
        files=named_files,
    shell:
        RUN


rule crop_pixels:
    input:
        images=DATA + "/images.parquet",
        shards=shards_of,
    output:
        crops=DATA + "/pixels{size}.arrow",
    log:
        DATA + "/logs/crop_pixels{size}.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: crop_spec(size_in(w.size)),
        files=named_files,
    shell:
        RUN


use rule crop_pixels as unpack_pixels with:
    output:
        crops=DATA + "/pixels{size}/whole.arrow",
    log:
        DATA + "/logs/unpack_pixels{size}.log",
    params:
        spec=lambda w: spec("crop_pixels", size=None),
        files=named_files,


rule summarise_dataset:
    input:
        studies=DATA + "/studies.parquet",
        sections=DATA + "/catalogue/sections.parquet",
        images=DATA + "/images.parquet",
        exclusions=DATA + "/exclusions.csv",
        given=DATA + "/given_labels.parquet",
        labels=WORK + "/labels/studies.parquet",
    output:
        page=WORK + "/summary/summary.md",
        tables=[
            f"{WORK}/summary/{name}.csv"
            for name in (
                "splits",
                "views",
                "sections",
                "headers",
                "notes",
                "exclusions",
                "labels",
                "lengths",
                "repeats",
            )
        ],
    log:
        WORK + "/logs/summarise_dataset.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("summarise_dataset", dataset=w.dataset, labeller=CONFIG.labeller.name),
        files=named_files,
    shell:
        RUN


rule draw_contact_sheet:
    input:
        images=DATA + "/images.parquet",
        shards=shards_of,
    output:
        sheet=WORK + "/summary/contact_sheet.png",
    log:
        WORK + "/logs/draw_contact_sheet.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec("draw_contact_sheet"),
        files=named_files,
    shell:
        RUN


rule summary:
    input:
        expand(WORK + "/summary/{name}", dataset=CONFIG.dataset, name=["summary.md", "contact_sheet.png"]),
