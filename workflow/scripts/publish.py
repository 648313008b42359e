"""Copy a finished file to where users look for it."""

import shutil
from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import atomic


def main(source: Path, copy: Path) -> None:
    with atomic(copy) as scratch:
        shutil.copyfile(source, scratch)


if __name__ == "__main__":
    run_script(main)
