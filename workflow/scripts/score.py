"""Scores a group of runs, keeping each report's counts and labels."""

import logging
from pathlib import Path

from cxr_curriculum.evaluation.groups import Group
from cxr_curriculum.evaluation.requirements import has_java, has_wordnet
from cxr_curriculum.evaluation.score_group import score_group
from cxr_curriculum.jobs import Job, run_script
from cxr_curriculum.storage import read_table, write_table

log = logging.getLogger(__name__)


def main(job: Job, group: Group, labels: Path, scores: Path) -> None:
    def score() -> None:
        table = score_group(group, read_table(labels))
        log.info("Scored %d reports of %d runs under `%s`.", table.height, len(group.runs), group.protocol)
        write_table(table, scores)

    # A cluster's node may have what the machine that runs Snakemake lacks, or the other way round.
    job.once(score, job.fingerprint_of(job.fingerprint, f"{has_java()} {has_wordnet()}"))


if __name__ == "__main__":
    run_script(main)
