"""`cxr predict`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from cxr_curriculum.config.parsing import nested, parse_pairs
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError

# Keys of the `folder` layout that the export, or another flag, decides here.
_NOT_READ = {"root", "frozen", "shards", "pixel_recipe", "max_lost_share", "split_seed", "val_share", "test_share"}


def _many(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Many studies", **limits)


def _folder_settings(pairs: list[str]) -> FolderSettings:
    given = parse_pairs(pairs, plain_text=True)
    for key in given:
        if key in _NOT_READ or key.partition(".")[0] not in FolderSettings.model_fields:
            raise UserError(f"--set {key}: give KEY=VALUE, with a key that docs/export.md lists.")
    try:
        return FolderSettings.model_validate(nested(given) | {"test_only": True})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(f"--set {'.'.join(map(str, fault['loc']))}: {fault['msg']}. See docs/own-data.md.") from None


def predict(
    model: Annotated[Path, typer.Argument(help="The folder of an exported model.")],
    images: Annotated[
        list[Path] | None, typer.Argument(help="One study's DICOM, JPEG or PNG files, the frontal first.")
    ] = None,
    context: Annotated[str, typer.Option(help="History and indication, for a model trained with context.")] = "",
    studies: Annotated[Path | None, _many("A folder, a sheet or ReXrank's JSON, with or without reports.")] = None,
    out: Annotated[Path | None, _many("A .csv, .parquet, .json or .jsonl file. Run again to resume.")] = None,
    root: Annotated[Path | None, _many("Where the images' paths start. Default: the file's folder.")] = None,
    settings: Annotated[
        list[str] | None, _many("A key of the folder layout, such as columns.path=File.", "--set", metavar="KEY=VALUE")
    ] = None,
    batch_size: Annotated[int, _many("Studies at a time.", min=1)] = 32,
    device: Annotated[str | None, _many("cpu or cuda. Default: a GPU, if there is one.")] = None,
    prior_image: Annotated[
        list[Path] | None, typer.Option(help="An image of the previous study, for a model trained with `prior`.")
    ] = None,
    prior_report: Annotated[str, typer.Option(help="The report of that study.")] = "",
    any_body_part: Annotated[
        bool, typer.Option("--any-body-part", help="Keep images whose DICOM header names a part far from the chest.")
    ] = False,
) -> None:
    """Write a report with an exported model, or one for each of many studies. For research only."""
    if studies and out and not (images or context or prior_image or prior_report):
        layout = _folder_settings([*(settings or []), *(["chest_only=false"] if any_body_part else [])])
        from cxr_curriculum.prediction.batch import predict_studies

        print(predict_studies(model, studies, out, root, layout, device, batch_size))
        return
    if not images or studies or out or root or settings:
        raise typer.BadParameter("give either one study's images and any --context, or both --studies and --out.")
    from cxr_curriculum.data.imaging.isolation import read_isolated
    from cxr_curriculum.prediction.writer import ReportWriter

    for image in (*images, *(prior_image or ())):
        read_isolated(image, "windowed")  # a file that aborts the decoder gets a message
    writer = ReportWriter(model, device or "cpu", chest_only=not any_body_part)
    print(writer.write(images, context, prior_image or (), prior_report))
