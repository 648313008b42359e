# Free-text reports to findings, impression, indication and history.


rule extract_sections:
    input:
        studies=DATA + "/catalogue/studies.parquet",
    output:
        sections=DATA + "/catalogue/sections.parquet",
    log:
        DATA + "/logs/extract_sections.log",
    params:
        spec=lambda w: spec("extract_sections", extra_headers=CONFIG.datasets[w.dataset].section_headers),
    shell:
        RUN + "--studies {input.studies:q} --sections {output.sections:q}"
