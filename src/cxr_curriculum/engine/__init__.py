"""All that touches Snakemake. The rules in workflow/rules/ call it, and the commands read its plan of jobs."""
