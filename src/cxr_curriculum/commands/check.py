"""`cxr check`, and `cxr fetch`"""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cxr_curriculum.errors import UserError

if TYPE_CHECKING:
    from cxr_curriculum.plan.checks import Check

Settings = Annotated[
    list[str] | None, typer.Argument(help="KEY=VALUE, as after snakemake's --config.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Paper = Annotated[Literal["cmcl", "gitcxr"] | None, typer.Option(help="Only what this paper's tables need.")]


def _run(checks: "list[Check]", paper: str | None) -> None:
    failed = False
    for each in checks:
        if paper and each.paper not in (None, paper):
            continue
        try:
            warning = each.run()
            status, text = ("warning", warning) if warning else ("ok", "")
        except UserError as error:
            status, text, failed = "FAILED", str(error), True
        print(f"{status:8}{each.name}" + (f": {text}" if text else ""))
    if failed:
        raise typer.Exit(1)


def check(settings: Settings = None, paper: Paper = None) -> None:
    """Before any training: check the data, weights, decoders, Java, disk and GPU that config.yaml needs."""
    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.plan.checks import all_checks, opening_line

    config = project_config(settings or [])
    print(opening_line(config, on_cluster=False))
    _run(all_checks(config), paper)


def fetch(settings: Settings = None, paper: Paper = None) -> None:
    """Download the pretrained weights that config.yaml needs, for compute nodes without a network."""
    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.plan.checks import all_checks

    _run([each for each in all_checks(project_config(settings or [])) if each.downloads], paper)
