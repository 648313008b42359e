"""Every method by name. A user's own enters through `extensions`, and is used in just the same way."""

from collections.abc import Mapping
from typing import Any

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.consensus.method import ConsensusMethod
from cxr_curriculum.methods.git.method import GitMethod
from cxr_curriculum.methods.interface import ExampleSet, Method
from cxr_curriculum.methods.lstm.method import LSTM_MODELS, LstmMethod
from cxr_curriculum.methods.lstm.settings import ModelChoice
from cxr_curriculum.runtime import registry

METHODS = {
    "git": "cxr_curriculum.methods.git.method:GitMethod",
    "best": "cxr_curriculum.methods.consensus.method:ConsensusMethod",
    "vlm": "cxr_curriculum.methods.vlm.method:VlmMethod",
}


def _method_at(path: str) -> Method:
    found = registry.load(path)
    if not (isinstance(found, type) and issubclass(found, Method) and hasattr(found, "model")):
        raise UserError(f"{path} is not a subclass of Method that names its `model`. See docs/extending.md.")
    return found()


def all_methods(own_models: Mapping[str, ModelChoice], own_methods: Mapping[str, str]) -> dict[str, Method]:
    """`own_models` are subclasses of LstmModel, and `own_methods` the import paths of whole methods."""
    lstms = {name: LstmMethod(choice) for name, choice in {**LSTM_MODELS, **own_models}.items()}
    return lstms | {name: _method_at(path) for name, path in {**METHODS, **own_methods}.items()}


def completed_export(export: Mapping[str, Any], described: Mapping[str, Any]) -> dict[str, Any]:
    """An export of release 0.1 names only its family. `described` is its model.json."""
    method: Method
    settings: Any
    if export["family"] == "git":
        method, values = GitMethod(), {"views": "sv" if export["views"] == 1 else "mv"}
        settings = method.Settings.model_validate(values)
    else:
        is_lstm = export["family"] == "lstm"
        method = LstmMethod(ModelChoice(path=described["class"], needs=("regions",))) if is_lstm else ConsensusMethod()
        settings = method.Settings.model_validate(
            {"examples": {"images": "single" if export["views"] == 1 else "pair"}}
        )
    examples: ExampleSet = method.examples(settings, "")
    needs = method.needs(settings)
    return {"model": method.model, "needs": needs, "stage": described.get("stage"), "examples": examples, **export}
