# A model trained elsewhere, copied to exports/<name>/, on this dataset's test split.


rule apply_export:
    input:
        export="exports/{name}/export.json",
        studies=DATA + "/studies.parquet",
        images=DATA + "/images.parquet",
        source=DATA + "/catalogue/source.json",
    output:
        predictions=DATA + "/applied/{name}/predictions.csv",
        exclusions=DATA + "/applied/{name}/exclusions.csv",
    log:
        DATA + "/logs/apply_export/{name}.log",
    params:
        spec=lambda wildcards: spec("apply_export"),
    shell:
        RUN + "--export {input.export:q} --studies {input.studies:q} --images {input.images:q} "
        "--source {input.source:q} --predictions {output.predictions:q} --exclusions {output.exclusions:q}"
