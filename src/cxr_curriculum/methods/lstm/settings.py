"""The LSTM models: the section `cmcl` of config.yaml."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.methods.interface import MethodSettings
from cxr_curriculum.runtime.schema import ImportPath, Section

# Loaded by name: it uses the rule labeller, an edit to which must retrain no model that is not told the findings.
STATEMENTS = "cxr_curriculum.methods.lstm.statements:Statements"


class LstmSettings(Section):
    width: PositiveInt = 512  # the width of embeddings and hidden states
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3  # the dropout rate


class DecoderSettings(LstmSettings):
    # Its view of the whole image: the `pooled` features, or a linear `head`'s probabilities of the 13 findings.
    reads: Literal["pooled", "head"] = "pooled"


class LstmStart(DecoderSettings):
    """What the model is built from. Users do not set this."""

    normal_words: tuple[str, ...]  # empty unless it learns which sentences are abnormal


class LstmMethodSettings(ToldSettings, MethodSettings):
    model: DecoderSettings = DecoderSettings()  # the decoder's shape

    @model_validator(mode="after")
    def _one_use_of_the_head(self) -> Self:
        if self.is_told and self.model.reads == "head":
            raise ValueError("`findings: prompt` and `model.reads: head` are two uses of one head. Choose one")
        return self

    @property
    def head(self) -> ToldSettings:
        """Gives the inputs and files of the head that reads findings, or none if the model has no use for it."""
        return ToldSettings(findings="prompt") if self.model.reads == "head" else self


class ModelChoice(Section):
    path: ImportPath  # the class, as `module:Class`
    needs: tuple[Literal["regions", "abnormal", "tags"], ...] = ()  # the optional fields of its batches
