"""An export made from a checkpoint that the code of R2Gen or R2GenCMN saved."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError
from safetensors.torch import save_file
from torch import Tensor

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.encoder.interface import save_backbone
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.transformer import released
from cxr_curriculum.methods.transformer.method import R2GenCmnMethod, R2GenMethod, TransformerMethod, max_tokens_on
from cxr_curriculum.methods.transformer.settings import R2GenSection
from cxr_curriculum.prediction.export import Export, write_code
from cxr_curriculum.runtime.checkpoints import read_tensors
from cxr_curriculum.runtime.store.files import file_digest
from cxr_curriculum.storage import atomic, write_json, write_text

METHODS: dict[str, TransformerMethod] = {"r2gen": R2GenMethod(), "r2gen_cmn": R2GenCmnMethod()}
# The best score, which is saved beside the weights, may be a number of NumPy 1 or 2.
_SCALAR = np.float64(0).__reduce__()[0]
_NUMBERS = [_SCALAR, (_SCALAR, "numpy.core.multiarray.scalar"), np.dtype, np.dtypes.Float64DType]
_CARD = """# {export.system}

**For research only.** This is not a medical device, and must not be used to diagnose or treat anyone.

    cxr predict THIS_FOLDER --studies FOLDER_OR_SHEET --out reports.csv

- Model: {export.description}. The checkpoint's SHA-256 is {digest}.
- Its annotation is of the kind of `{export.dataset}`, so it reads {export.views} image(s) of a study.
- Images are squashed to {export.image_size} pixels, and reports are written with beam size {export.beam_size}.

The terms of the checkpoint and of its training data decide whether you may share it.
"""


class TrainedWith(NamedTuple):
    """The authors' flags that leave no trace in a checkpoint. None means their value for the dataset."""

    min_word_count: int | None = None
    max_tokens: int | None = None
    heads: int = 8
    nearest: int = 32


class _Study(BaseModel):
    report: str
    image_path: list[str]


class _Annotation(BaseModel):
    train: list[_Study] = Field(min_length=1)


def _training_studies(annotation: Path) -> list[_Study]:
    try:
        return _Annotation.model_validate_json(annotation.read_text("utf-8-sig")).train
    except UnicodeError:
        raise UserError(f"{annotation} is not UTF-8 text. Give the file as it was downloaded.") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(
            f"{annotation} is not R2Gen's annotation: at {'.'.join(map(str, first['loc'])) or 'the top level'}, "
            f"{first['msg']}. It should hold the list `train`, of entries with `report` and `image_path`."
        ) from None


def _read(checkpoint: Path) -> dict[str, Tensor]:
    with torch.serialization.safe_globals(_NUMBERS):  # type: ignore[arg-type]
        saved = read_tensors(checkpoint, "Download it again, or save its `state_dict` alone.")
    if broken := [name for name, tensor in saved.items() if not tensor.isfinite().all()]:
        raise UserError(f"{checkpoint} has values that are not finite in {broken[0]}. Use an earlier checkpoint.")
    return saved


def _write_backbone(tensors: dict[str, Tensor], features: int, checkpoint: Path, path: Path) -> None:
    save_file({name: tensor.contiguous().clone() for name, tensor in tensors.items()}, path)
    try:
        encoder = ResNetEncoder.load(str(path))
    except UserError:
        encoder = None
    if not encoder or encoder.width != features:
        raise UserError(f"{checkpoint} holds no whole ResNet-50, -101 or -152. No other encoder can be imported.")
    save_backbone(encoder, path)


def import_checkpoint(name: str, checkpoint: Path, annotation: Path, folder: Path, flags: TrainedWith) -> Export:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already. Name a new folder for --out.")
    method, studies = METHODS[name], _training_studies(annotation)
    paired = all(len(study.image_path) > 1 for study in studies)
    dataset, recipe = "iu_xray" if paired else "mimic_cxr", R2GenSection()
    min_count = flags.min_word_count or recipe.examples.on(dataset).min_word_count or 1

    resnet, tensors = released.split_tensors(_read(checkpoint))
    shape = released.architecture(tensors, method.memory, flags.heads, flags.nearest, checkpoint)
    words = released.authors_vocabulary((study.report for study in studies), min_count, mimic=not paired)
    if len(words) != (learnt := len(tensors["output.bias"]) - 1):
        raise UserError(
            f"{checkpoint} knows {learnt} words, but {annotation} gives {len(words)} at --min-word-count {min_count}. "
            "Give the annotation and the count that it was trained with."
        )
    model = released.model_of(tensors, shape, words, flags.max_tokens or max_tokens_on(dataset), checkpoint)
    described = model.describe()
    described["description"] += ", imported"

    with atomic(folder.resolve()) as scratch:
        write_json(described, scratch / "model.json")
        save_file(model.state_dict(), scratch / "weights.safetensors", {"format": "pt"})
        _write_backbone(resnet, model.features, checkpoint, scratch / "backbone.safetensors")
        export = Export(
            family=described["family"],
            model=method.model,
            needs=method.needs(recipe),
            stage=None,
            examples=method.examples(recipe, dataset),
            system=name,
            description=described["description"],
            dataset=dataset,
            preset="imported",
            seed=0,
            views=2 if paired else 1,
            context=False,
            pixel_recipe="windowed" if paired else "equalised",
            image_size=STORED_SIZE,
            beam_size=recipe.search.beam_size,
            sha256={file.name: file_digest(file) for file in sorted(scratch.iterdir())},
        )
        write_text(_CARD.format(export=export, digest=file_digest(checkpoint)), scratch / "README.md")
        write_code(export, scratch)
        write_json(export.model_dump(mode="json"), scratch / "export.json")
    return export
