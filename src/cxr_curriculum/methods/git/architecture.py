"""The shape of a GIT, under the keys of transformers' config.json. The defaults are GIT-base. Imports no torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.methods.git.settings import GitTextSettings, SmallGitSettings


class _Shape(BaseModel):
    # A config.json holds many keys that do not shape the network.
    model_config = ConfigDict(extra="ignore", frozen=True)

    hidden_size: PositiveInt = 768
    intermediate_size: PositiveInt = 3072
    num_attention_heads: PositiveInt = 12


class VisionArchitecture(_Shape):
    num_hidden_layers: PositiveInt = 12
    image_size: PositiveInt = 224
    patch_size: PositiveInt = 16
    hidden_act: Literal["quick_gelu"] = "quick_gelu"
    layer_norm_eps: float = 1e-5
    attention_dropout: float = 0.0

    @property
    def tokens(self) -> int:
        """Of one image: its patches and the class token."""
        return (self.image_size // self.patch_size) ** 2 + 1


class Architecture(_Shape):
    model_type: Literal["git"] = "git"
    vision_config: VisionArchitecture = VisionArchitecture()
    vocab_size: PositiveInt = 30522
    num_hidden_layers: PositiveInt = 6
    hidden_act: Literal["gelu"] = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: PositiveInt = 1024
    layer_norm_eps: float = 1e-12
    tie_word_embeddings: Literal[False] = False
    num_image_with_embedding: PositiveInt | None = None

    @property
    def views(self) -> int:
        return self.num_image_with_embedding or 1

    def with_views(self, views: int) -> "Architecture":
        """A single view has no temporal embedding."""
        return self.model_copy(update={"num_image_with_embedding": views if views > 1 else None})

    def with_size(self, size: int | None) -> "Architecture":
        vision = self.vision_config.model_copy(update={"image_size": size} if size else {})
        return self.model_copy(update={"vision_config": vision})


def small_architecture(small: SmallGitSettings, text: GitTextSettings, pieces: int) -> Architecture:
    shape = {"hidden_size": small.width, "intermediate_size": 4 * small.width, "num_attention_heads": small.heads}
    return Architecture.model_validate(
        {
            **shape,
            "vision_config": {**shape, "num_hidden_layers": small.vision_layers, "image_size": small.image_size},
            "vocab_size": pieces,
            "num_hidden_layers": small.layers,
            "hidden_dropout_prob": small.dropout,
            "attention_probs_dropout_prob": 0.0,  # with any, a CPU cannot use the fused attention kernel
            "max_position_embeddings": text.max_tokens,
        }
    )


class Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True)

    as_released: bool = False
    family: Literal["git"] = "git"
    description: str
    architecture: Architecture
    text: GitTextSettings = GitTextSettings()
    images: ImageSettings = ImageSettings()
    context: bool = False  # whether the model reads the history and indication
    classifier_weight: float | None = None  # None: no classifier
    grid: tuple[int, int] | None = None  # the cells and channels of the encoder's grids, if it reads those
    findings_features: int = 0  # that the findings are read from, if the decoder is told them
    pieces: list[str]
