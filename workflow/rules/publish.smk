# Copies of the current dataset's and preset's tables, figures and report, directly under results/.


rule publish:
    input:
        f"results/{CONFIG.dataset}/{CONFIG.preset}/{{file}}",
    output:
        "results/{file}",
    log:
        "results/logs/publish/{file}.log",
    wildcard_constraints:
        file=r"(tables|figures)/[^/]+|report\.html",
    params:
        spec=spec("publish"),
    shell:
        RUN + "--source {input:q} --copy {output:q}"
