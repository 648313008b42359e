"""The Python API for an exported model. It needs no dataset and no network.

>>> writer = ReportWriter("exports/cnn_hlstm/seed0")
>>> writer.write(["frontal.dcm", "lateral.dcm"])
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from cxr_curriculum.data.imaging.decode import image_bytes, read_image
from cxr_curriculum.data.imaging.decoded import Decoded, UnreadableImage
from cxr_curriculum.data.imaging.isolation import IsolatedDecoder
from cxr_curriculum.data.imaging.pages import PAGE_NOTE, looks_like_page
from cxr_curriculum.data.imaging.resize import centre_crop, shorter_side
from cxr_curriculum.data.imaging.view_guessing import central_symmetry, guess_views
from cxr_curriculum.data.imaging.views import cmcl_pair, view_code
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.features import open_encoder
from cxr_curriculum.errors import UserError, import_failure
from cxr_curriculum.methods.interface import ENCODER_NEEDS
from cxr_curriculum.prediction.export import read_export
from cxr_curriculum.prediction.studies import Study
from cxr_curriculum.training.protocol import pieces
from cxr_curriculum.training.runs import load_model
from cxr_curriculum.training.settings import SearchSettings

__all__ = ["ReportWriter", "Study", "Written"]
log = logging.getLogger(__name__)
BATCH_SIZE = 32
Paths = Sequence[str | Path] | str | Path
PAGE = f"not a radiograph: {PAGE_NOTE}"


class Written(NamedTuple):
    report: str | None = None
    problem: str | None = None  # why there is no report. It names no file.
    shown: Sequence[int] = ()  # which of the study's images the model read
    pages: Sequence[int] = ()  # and which were passed over as pages of text
    other_parts: Sequence[tuple[int, str]] = ()  # or as far from the chest, each with that reason


class _ModelInput(NamedTuple):
    """What the model is given of one study."""

    pixels: Sequence[np.ndarray]
    context: str = ""
    prior_pixels: Sequence[np.ndarray] = ()
    prior_report: str = ""


class ReportWriter:
    """Writes reports, for research only. A mistake in the folder or the images raises `UserError`.

    With `chest_only`, an image whose DICOM header names a part far from the chest is left out.
    """

    def __init__(self, folder: str | Path, device: str = "cpu", chest_only: bool = True) -> None:
        folder, self._chest_only = Path(folder), chest_only
        export = self._export = read_export(folder)
        self._model = load_model(export.model, folder / "model.json", folder / "weights.safetensors").to(device)
        backbone = folder / "backbone.safetensors"
        # A model may read both the last stage and the grid of an earlier one.
        self._stages = {
            need: export.stage if need == "grids" else None for need in export.needs if need in ENCODER_NEEDS
        }
        try:
            self._encoders = {
                stage: open_encoder(backbone, torch.device(device), stage) for stage in set(self._stages.values())
            }
        except ImportError as error:
            cause = import_failure(error)
            raise UserError(
                f"The encoder in {folder} needs a library that is missing or broken ({cause}). For one from timm, "
                "install the extra `timm`, with a torchvision that is built for your torch."
            ) from None

    def write(self, images: Paths, context: str = "", prior_images: Paths = (), prior_report: str = "") -> str:
        """The report for one study's DICOM, JPEG or PNG files: the frontal first, unless their headers tell."""
        if context.strip() and not self._export.context:
            raise UserError("This model was trained without context. Leave the context out.")
        if (prior_images or prior_report.strip()) and not self._export.prior:
            raise UserError("This model was trained without `prior: true`. Leave the previous study out.")
        earlier = self._read(prior_images) if prior_images else []
        return self._reports([_ModelInput(self._read(images), context, earlier, prior_report)])[0]

    def write_many(self, studies: Iterable[Study], batch_size: int = BATCH_SIZE) -> Iterator[Written]:
        """What `write` gives for each study, in order. One that cannot be read has a `problem`, and the rest go on.

        Of more images than the model reads, it is shown the frontal and the lateral. A model trained without context
        is shown none, and likewise a `prior`. DICOM is decoded in another process, so a script needs
        `if __name__ == "__main__":`.
        """
        if batch_size < 1:
            raise UserError(f"The batch size is {batch_size}. Give 1 or more.")
        remaining = iter(studies)
        with closing(IsolatedDecoder(self._export.pixel_recipe, self._export.image_size)) as decoder:
            while batch := list(islice(remaining, batch_size)):
                chosen = [self._gather(study, decoder) for study in batch]
                usable = [read for _, read in chosen if read]
                reports = iter(self._reports(usable) if usable else [])
                yield from (each._replace(report=next(reports)) if read else each for each, read in chosen)

    def _gather(self, study: Study, decoder: IsolatedDecoder) -> tuple[Written, _ModelInput | None]:
        written, pixels = self._choose(study, decoder)
        if not pixels:
            return written, None
        context = study.context if self._export.context else ""
        if not (self._export.prior and study.prior):
            return written, _ModelInput(pixels, context)
        previous, earlier = self._choose(study.prior, decoder) if study.prior.images else (Written(), [])
        if previous.problem:
            return Written(problem=f"its previous study: {previous.problem}"), None
        return written, _ModelInput(pixels, context, earlier, study.prior.report)

    def _choose(self, study: Study, decoder: IsolatedDecoder) -> tuple[Written, list[np.ndarray]]:
        """The pixels to show the model, with all of the result but its report."""
        images: dict[int, Decoded] = {}
        pages, other_parts = [], []
        for at, path in enumerate([study.images] if isinstance(study.images, str | Path) else study.images):
            try:
                image = decoder.decode(image_bytes(Path(path)))
            except UnreadableImage as error:
                image = error.reason
            except OSError as error:
                image = f"image file cannot be read: {error.strerror}"
            if isinstance(image, str):
                return Written(problem=image), []
            if self._chest_only and image.other_part:
                other_parts.append((at, image.other_part))
            elif study.may_be_pages and study.may_be_pages[at] and looks_like_page(image.pixels):
                pages.append(at)
            else:
                images[at] = image
        if not images:
            return Written(problem=other_parts[0][1] if other_parts else "study has no radiograph", pages=pages), []
        views = [view_code(study.views[at] if study.views else None) or image.view for at, image in images.items()]
        if study.guess_views:
            views = guess_views(views, [central_symmetry(image.pixels) for image in images.values()])
        shown = [list(images)[place] for place in dict.fromkeys(cmcl_pair(views)[: self._export.views])]
        return Written(shown=shown, pages=pages, other_parts=other_parts), [images[at].pixels for at in shown]

    def _reports(self, studies: Sequence[_ModelInput]) -> list[str]:
        images: list[np.ndarray] = []

        def rows_of(pixels: Sequence[np.ndarray]) -> list[int]:
            """A lone image fills every view."""
            rows = [len(images) + min(view, len(pixels) - 1) for view in range(self._export.views) if pixels]
            images.extend(pixels)
            return rows

        ids, rows = list(map(str, range(len(studies)))), [rows_of(study.pixels) for study in studies]
        table = pl.DataFrame(
            {"id": ids, "study_id": ids, "images": rows, "context": [each.context for each in studies]}
        )
        if self._export.prior:
            table = table.with_columns(
                prior_images=pl.Series([rows_of(study.prior_pixels) for study in studies], dtype=pl.List(pl.Int64)),
                prior_report=pl.Series([study.prior_report for study in studies]),
            )
        inputs = self._inputs(images)
        search = SearchSettings(beam_size=self._export.beam_size, batch_size=len(studies))
        return self._model.write_reports(self._model.unreported(table), inputs, search)

    def _inputs(self, pixels: Sequence[np.ndarray]) -> Inputs:
        side = self._export.crop_size
        crops = np.stack([centre_crop(shorter_side(image, side), side) for image in pixels])
        given = {"pixels": crops, "radiographs": pixels}
        for stage, encoder in self._encoders.items():
            parts = [encoder(pixels[piece]) for piece in pieces(len(pixels), encoder.batch_size)]
            pooled, regions = map(np.concatenate, zip(*parts, strict=True))
            read = {"pooled": pooled, "regions": regions, "grids": regions}
            given |= {need: read[need] for need, its_stage in self._stages.items() if its_stage == stage}
        return Inputs({need: given[need] for need in self._export.needs})

    def _read(self, given: Paths) -> list[np.ndarray]:
        export, paths = self._export, [given] if isinstance(given, str | Path) else given
        if not 1 <= len(paths) <= export.views:
            wanted = "one image" if export.views == 1 else "one or two images, the frontal first"
            raise UserError(f"This model reads {wanted}, and was given {len(paths)}.")
        images = [read_image(Path(path), export.pixel_recipe, export.image_size) for path in paths]
        if self._chest_only:
            others = [f"{path}: {each.other_part}" for path, each in zip(paths, images, strict=True) if each.other_part]
            remedy = "If the header is wrong, add --any-body-part, or in Python `chest_only=False`."
            if len(others) == len(images):
                raise UserError(f"{'; '.join(others)}. {remedy}")
            for other in others:
                log.warning("Left out %s. %s", other, remedy)
            images = [image for image in images if not image.other_part]
        if len(images) == 2:
            images = [images[place] for place in cmcl_pair([image.view for image in images])]
        return [image.pixels for image in images]
