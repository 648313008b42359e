"""`cxr clean` and `cxr keep`"""

import json
from typing import Annotated

import typer

from cxr_curriculum.commands.check import AsJson, Settings


def size_in_words(size: int) -> str:
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.2f} MB"


def clean(
    settings: Settings = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored results that the present settings do not use, with their sizes."""
    from cxr_curriculum.commands.upkeep.results import targets_in_use, unused_results
    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.engine.survey import survey

    config = project_config(settings or [])
    unused, others = unused_results(config, survey(targets_in_use(config), settings or []))
    if yes:
        unused = [each for each in unused if each.delete()]
    total = sum(each.bytes for each in unused)
    if as_json:
        listed = [{"path": str(each.folder), "made_for": each.made_for, "bytes": each.bytes} for each in unused]
        print(json.dumps({"unused": listed, "bytes": total, "deleted": yes, "of_other_settings": others}))
        return
    for each in sorted(unused, key=lambda each: each.made_for):
        print(f"{size_in_words(each.bytes):>10}  {each.made_for}  [{each.folder.name}]")
    if not unused:
        print(f"The present settings use every stored result of {config.dataset} at {config.preset}.")
    else:
        found = f"{len(unused)} stored results, {size_in_words(total)}"
        print(f"Deleted {found}." if yes else f"The present settings do not use {found}. --yes deletes them.")
    if others:
        print(f"{others} results of other datasets or presets are left alone. Name those to clean them.")


def keep(settings: Settings = None, as_json: AsJson = False) -> None:
    """After an upgrade of this package, accept the finished runs, so that they are not trained again."""
    from cxr_curriculum.commands.upkeep.results import keep_results
    from cxr_curriculum.config.reading import project_config

    runs = keep_results(project_config(settings or []), settings or [])
    if as_json:
        print(json.dumps({"kept": runs}))
    elif runs:
        print(
            *runs,
            f"Kept {len(runs)} runs. The next snakemake takes them from the store and notes it in provenance.json.",
            sep="\n",
        )
    else:
        print("No finished run differs from the present ones by an upgrade alone. Edits to your own code always count.")
