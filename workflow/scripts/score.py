"""Scores a group of runs, keeping each report's counts and labels."""

import logging
from pathlib import Path

from cxr_curriculum.evaluation.groups import Group
from cxr_curriculum.evaluation.requirements import has_java, has_wordnet
from cxr_curriculum.evaluation.score_group import score_group
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import read_table, write_table

log = logging.getLogger(__name__)


class Score(StoredTask):
    group: Group
    labels: Path
    scores: Path

    def contents(self, inputs: Files) -> object:
        # No inputs of the rule, so that predictions without them can be scored. One job writes both.
        losses = {f"{run.system}/{run.seed}": run.losses for run in self.group.runs if run.losses.is_file()}
        # A cluster's node may have what the machine that runs Snakemake lacks, or the other way round.
        return [super().contents(inputs | losses), has_java(), has_wordnet()]


def main(task: Score) -> None:
    table = score_group(task.group, read_table(task.labels))
    log.info("Scored %d reports of %d runs under `%s`.", table.height, len(task.group.runs), task.group.protocol)
    write_table(table, task.scores)
