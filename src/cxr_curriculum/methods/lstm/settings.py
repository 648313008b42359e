"""The LSTM models: the section `cmcl` of config.yaml."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.methods.interface import MethodSettings
from cxr_curriculum.runtime.schema import ImportPath, Section

# Loaded by name: it uses the rule labeller, an edit to which must retrain no model that is not told the findings.
STATEMENTS = "cxr_curriculum.methods.lstm.statements:Statements"


class LstmSettings(Section):
    width: PositiveInt = 512  # the width of embeddings and hidden states
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3  # the dropout rate


class LstmStart(LstmSettings):
    """What the model is built from. Users do not set this."""

    normal_words: tuple[str, ...]  # empty unless it learns which sentences are abnormal


class LstmMethodSettings(ToldSettings, MethodSettings):
    model: LstmSettings = LstmSettings()  # the decoder's shape


class ModelChoice(Section):
    path: ImportPath  # the class, as `module:Class`
    needs: tuple[Literal["regions", "abnormal", "tags"], ...] = ()  # the optional fields of its batches
