"""Write the length curriculum's index file: every epoch's examples."""

from pathlib import Path

import numpy as np

from cxr_curriculum.curriculum.length import length_index
from cxr_curriculum.jobs import run_script
from cxr_curriculum.settings.git import LengthCurriculumSettings
from cxr_curriculum.storage import read_json, read_table, write_table
from cxr_curriculum.text.wordpiece import WordPiece


def main(
    examples: Path, vocabulary: Path, index: Path, passes: int, curriculum: LengthCurriculumSettings, seed: int
) -> None:
    table = read_table(examples, ["id", "reference"])
    tokeniser = WordPiece(read_json(vocabulary)["pieces"])
    token_counts = np.array([len(tokeniser.encode(reference)) for reference in table["reference"]])
    write_table(length_index(table["id"].to_list(), token_counts, passes, curriculum, seed), index)


if __name__ == "__main__":
    run_script(main)
