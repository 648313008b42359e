"""Every method by name. A user's own enters through `extensions`, and is used in just the same way."""

from collections.abc import Mapping

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import Method
from cxr_curriculum.methods.lstm.method import LSTM_MODELS, LstmMethod
from cxr_curriculum.methods.lstm.settings import ModelChoice
from cxr_curriculum.runtime import registry

METHODS = {
    "git": "cxr_curriculum.methods.git.method:GitMethod",
    "best": "cxr_curriculum.methods.consensus.method:ConsensusMethod",
    "vlm": "cxr_curriculum.methods.vlm.method:VlmMethod",
    "transformer": "cxr_curriculum.methods.transformer.method:TransformerMethod",
    "r2gen": "cxr_curriculum.methods.transformer.method:R2GenMethod",
    "r2gen_cmn": "cxr_curriculum.methods.transformer.method:R2GenCmnMethod",
    "warm_start": "cxr_curriculum.methods.warm_start.method:WarmStartMethod",
}


def _method_at(path: str) -> Method:
    found = registry.load(path)
    if not (isinstance(found, type) and issubclass(found, Method) and hasattr(found, "model")):
        raise UserError(f"{path} is not a subclass of Method that names its `model`. See docs/extending.md.")
    return found()


def all_methods(own_models: Mapping[str, ModelChoice], own_methods: Mapping[str, str]) -> dict[str, Method]:
    """`own_models` are subclasses of LstmModel, and `own_methods` the import paths of whole methods."""
    lstms = {name: LstmMethod(choice) for name, choice in {**LSTM_MODELS, **own_models}.items()}
    paths = {name: path for name, path in METHODS.items() if name not in own_models} | dict(own_methods)
    return lstms | {name: _method_at(path) for name, path in paths.items()}
