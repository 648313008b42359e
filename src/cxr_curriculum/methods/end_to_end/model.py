"""An encoder and any decoder of its features, as one model that reads pixels."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.data.imaging.augmentation import framed
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.features import ImageEncoder, grids_of, images_at_a_time
from cxr_curriculum.encoder.interface import STAGES, Encoder, load_backbone, restore_encoder
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.end_to_end.arrays import ComputedArray
from cxr_curriculum.methods.end_to_end.batches import ImageBatch, ImageExamples
from cxr_curriculum.methods.end_to_end.method import Design
from cxr_curriculum.training.protocol import Examples, Losses, ReportModel, Samples
from cxr_curriculum.training.runs import model_class
from cxr_curriculum.training.settings import SearchSettings

_LEARNT = {"none": "frozen", "last_stage": "its last stage trained too", "all": "trained too"}


class EndToEndModel(ReportModel):
    """The encoder stays in evaluation mode. Batch norm keeps its statistics, so pieces of a batch add up."""

    decoder: ReportModel
    encoder: Encoder

    def __init__(self, design: Design, encoder: Mapping[str, Any]) -> None:
        super().__init__()
        self.design, self.stage, self._encoder_described = design, design.grid_stage or STAGES, encoder
        self._learning: tuple[nn.Module, int] | None = None  # the last stage, if it runs alone, and the stage before
        self._has_stored_start = True  # whether its frozen stages are those that made `frozen_maps`
        self._kept: tuple[Any, dict[str, ComputedArray]] | None = None  # the latest images and features of a loaded run

    def _take(self, decoder: ReportModel) -> Self:
        if decoder.learner is not decoder:
            raise UserError(f"{self.design.decoder} trains only its `learner`, so no encoder can be part of it.")
        self.decoder, self.settings_key, self.loss_batch_size = decoder, decoder.settings_key, decoder.loss_batch_size
        return self

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        encoder = load_backbone(inputs["backbone"])
        model = cls(design := Design(**settings["design"]), encoder.description())
        model.encoder = encoder.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if design.train != "none":
            body, frozen_stages = encoder.tuning(design.train)
            model._learning = (body, frozen_stages) if frozen_stages else None
        stored = {name: inputs[f"frozen_{name}"] for name in design.features if f"frozen_{name}" in inputs}
        given = Inputs(model._with_features(inputs) | stored)
        torch.manual_seed(seed)  # the decoder starts as it does beside stored features
        return model._take(model_class(design.decoder).untrained(settings["blueprint"], training, given, seed))

    def describe(self) -> dict[str, Any]:
        design, own = self.design, {"description": type(self.decoder).__name__} | self.decoder.describe()
        changes = ", ".join(name for name, amount in design.images.augment if amount)
        seen = f"{design.encoder_name} at {self.encoder.size} px, {_LEARNT[design.train]}"
        description = f"{own['description']}; {seen}" + (f", augmented ({changes})" if changes else "")
        joined = {"design": design.model_dump(mode="json"), "encoder": self._encoder_described}
        return own | {"description": description, "end_to_end": joined | {"decoder": own["description"]}}

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        """Without its encoder, whose shape the weights will tell."""
        own = dict(described)
        joined = own.pop("end_to_end")
        model = cls(design := Design(**joined["design"]), joined["encoder"])
        return model._take(model_class(design.decoder).rebuild(own | {"description": joined["decoder"]}))

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        def of(part: str) -> dict[str, Tensor]:
            return {key.removeprefix(part): value for key, value in state_dict.items() if key.startswith(part)}

        if hasattr(self, "encoder"):
            self.encoder.load_state_dict(of("encoder."), strict, assign)
            self._kept = None
        else:
            self.encoder = restore_encoder(self._encoder_described, of("encoder."))
            self._kept = None, {}
        return self.decoder.load_state_dict(of("decoder."), strict, assign)

    def inherited_inputs(self) -> dict[str, Any]:
        return self.decoder.inherited_inputs()

    def start_from(self, earlier: ReportModel) -> None:
        if isinstance(earlier, EndToEndModel):
            self.encoder.load_state_dict(earlier.encoder.state_dict())
            self._has_stored_start, earlier = False, earlier.decoder
        self.decoder.start_from(earlier)

    def parts(self) -> dict[str, nn.Module]:
        return self.decoder.parts() | ({} if self.design.train == "none" else {"encoder": self.encoder})

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()
        self._kept = None if mode else self._kept
        return self

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> ImageExamples:
        def decoders(arrays: Mapping[str, ComputedArray]) -> Examples:
            return self.decoder.examples(table, Inputs({**inputs, **arrays}), training)

        maps = inputs.get("frozen_maps") if self._learning and self._has_stored_start else None
        radiographs = inputs["radiographs"]
        return ImageExamples(
            decoders, self._arrays(radiographs), radiographs, maps, self.design.images, self.encoder.size
        )

    def forward(self, batch: ImageBatch) -> Losses:
        return self.decoder(self._encoded(batch))

    def generate(self, batch: ImageBatch, beam_size: int = 1) -> list[str]:
        return self.decoder.generate(self._encoded(batch), beam_size)

    @torch.no_grad()
    def sample(self, batch: ImageBatch, count: int, temperature: float) -> Samples:
        return self.decoder.sample(self._encoded(batch), count, temperature)

    def log_probabilities(self, batch: ImageBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        return self.decoder.log_probabilities(self._encoded(batch), samples, temperature)

    def validation_figures(self, validation: Examples) -> dict[str, float] | None:
        assert isinstance(validation, ImageExamples)
        return self.decoder.validation_figures(validation.examples_from(self._arrays(validation.radiographs)))

    def after_training(self, validation: pl.DataFrame, inputs: Inputs) -> None:
        self.decoder.after_training(validation, self._with_features(inputs))

    def write_reports(self, table: pl.DataFrame, inputs: Inputs, search: SearchSettings) -> list[str]:
        return self.decoder.write_reports(table, self._with_features(inputs), search)

    def reference_losses(self, table: pl.DataFrame, inputs: Inputs, batch_size: int) -> np.ndarray | None:
        return self.decoder.reference_losses(table, self._with_features(inputs), batch_size)

    def attended(self, example: pl.DataFrame, inputs: Inputs) -> tuple[list[str], np.ndarray]:
        return self.decoder.attended(example, self._with_features(inputs))

    def unreported(self, studies: pl.DataFrame) -> pl.DataFrame:
        return self.decoder.unreported(studies)

    def shown(self, image: np.ndarray) -> np.ndarray:
        return framed([image], self.design.images, self.encoder.size)[0]

    def _encoded(self, batch: ImageBatch) -> Any:
        images = batch.images
        pieces = [images] if torch.is_grad_enabled() else images.split(images_at_a_time(images.device))
        maps = torch.cat([self._maps(piece) for piece in pieces]).float()
        regions = grids_of(maps) if self.design.grid_stage else maps.flatten(2).mT
        return batch.decoders({name: regions.mean(1) if name == "pooled" else regions for name in self.design.features})

    def _maps(self, images: Tensor) -> Tensor:
        if self._learning:
            return self._learning[0](images if images.is_floating_point() else self._frozen(images).flatten(2).mT)
        return self._frozen(images) if self.design.train == "none" else self.encoder(images, self.stage)

    @cached_property
    def _frozen(self) -> Callable[[Tensor], Tensor]:
        """The stages that do not learn, at their fastest. It is made at the first step, on the model's device."""
        stage = self._learning[1] if self._learning else self.stage
        return self.encoder.embedding(stage, self.encoder.test_card().device)

    def _with_features(self, inputs: Inputs) -> Inputs:
        """A loaded run's weights stay as they are, so its reports and `image_gain` share one pass of the encoder."""
        radiographs = inputs["radiographs"]
        if self._kept and self._kept[0] is not radiographs:
            self._kept = radiographs, self._arrays(radiographs)
        return Inputs(inputs | (self._kept[1] if self._kept else self._arrays(radiographs)))

    def _arrays(self, radiographs: Any) -> dict[str, ComputedArray]:
        """The features as the encoder now gives them, in the form in which they would be stored."""
        card, design = self.encoder.test_card(), self.design
        encoder = ImageEncoder.of(self.encoder, card.device, design.grid_stage)
        known: dict[int, np.ndarray] = {}  # pooled features, which are small

        @lru_cache(1)  # a batch asks for the pooled features, and then for the same images' regions
        def features(rows: tuple[int, ...]) -> list[np.ndarray]:
            parts = np.split(np.array(rows), range(encoder.batch_size, len(rows), encoder.batch_size))
            made = [encoder([self.shown(radiographs[row]) for row in part]) for part in parts]
            return list(map(np.concatenate, zip(*made, strict=True)))

        def read(are_regions: bool, rows: np.ndarray) -> np.ndarray:
            distinct, places = np.unique(rows, return_inverse=True)
            if not known.keys() >= set(distinct):
                known.update(zip(distinct, features(tuple(distinct))[0], strict=True))
            values = features(tuple(distinct))[1] if are_regions else np.stack([known[row] for row in distinct])
            return values[places.reshape(rows.shape)]

        pooled, regions = (
            ComputedArray((len(radiographs), *one.shape[1:]), one.dtype, partial(read, are_regions))
            for are_regions, one in zip((False, True), encoder(list(card.cpu().numpy())), strict=True)
        )
        return {name: pooled if name == "pooled" else regions for name in design.features}
