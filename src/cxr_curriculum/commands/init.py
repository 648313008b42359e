"""`cxr init`"""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT

FILES = ("Snakefile", "config.yaml", "config.schema.json", "profiles/default/config.yaml", "profiles/slurm/config.yaml")


def init(folder: Annotated[Path, typer.Argument(help="Made if it does not exist.")]) -> None:
    """Write a project folder in which snakemake runs. The rules stay in the installed package."""
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder; nothing was written.")
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PROJECT / name, folder / name)
    print(f"Wrote {folder}. Edit its config.yaml, then run there: snakemake --cores 8 results/tables/table4.csv")
