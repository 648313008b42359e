# The blind comparison: a page for each rater, and Table 3 from the ratings that come back.

from cxr_curriculum.plan.review import compared_predictions, prediction_files, table3_spec


rule sample_review_studies:
    input:
        examples=WORK + "/examples/cmcl/test.parquet",
    output:
        sample=WORK + "/review/sample.parquet",
    log:
        WORK + "/logs/sample_review_studies.log",
    priority: 10
    localrule: True
    params:
        spec=lambda w: spec("sample_review_studies", **CONFIG.review.model_dump(exclude={"folder"})),
        files=named_files,
    shell:
        RUN


# The keys are not its outputs, since Snakemake deletes those before a job.
rule write_review_pages:
    input:
        sample=WORK + "/review/sample.parquet",
        images=DATA + "/images.parquet",
        source=DATA + "/catalogue/source.json",
        predictions=lambda w: prediction_files(CONFIG, w.dataset),
    output:
        pages=[f"{WORK}/review/pages/{rater}.html" for rater in CONFIG.review.raters],
    log:
        WORK + "/logs/write_review_pages.log",
    resources:
        **RESOURCES,
    params:
        spec=lambda w: spec(
            "write_review_pages",
            compared=compared_predictions(CONFIG, w.dataset),
            folder=CONFIG.review.folder,
            dataset=w.dataset,
            preset=CONFIG.preset,
        ),
        files=named_files,
    shell:
        RUN


rule review:
    input:
        expand(rules.write_review_pages.output.pages, dataset=CONFIG.dataset),


rule tabulate_ratings:
    output:
        csv=WORK + "/tables/table3.csv",
        markdown=WORK + "/tables/table3.md",
        latex=WORK + "/tables/table3.tex",
    log:
        WORK + "/logs/tabulate_ratings.log",
    localrule: True
    params:
        spec=lambda w: table3_spec(CONFIG, w.dataset),
        files=named_files,
    shell:
        RUN
