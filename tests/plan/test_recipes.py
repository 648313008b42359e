import json

from cxr_curriculum.methods.interface import Method, MethodSettings
from cxr_curriculum.plan.recipes import Recipe, Recipes
from cxr_curriculum.runtime.schema import Hardware
from cxr_curriculum.training.settings import TrainingSettings


class LaterTraining(TrainingSettings):
    smoothing: float = 0.0
    prefetch: Hardware[int] = 2


class OwnSettings(MethodSettings):
    width: int = 4
    depth: int = 1
    chunk: Hardware[int] = 8


def test_a_hardware_setting_reaches_the_job_outside_its_fingerprint():
    blueprint = Method().blueprint(OwnSettings(width=5, chunk=9), None)
    recipe = Recipe("train", {}, {"training": LaterTraining(prefetch=3), "blueprint": blueprint})
    spec = json.loads(recipe.spec(0))
    assert recipe.machine == {"training": {"micro_batch_size": None, "prefetch": 3}, "blueprint": {"chunk": 9}}
    assert "prefetch" not in spec["values"]["training"] and spec["values"]["blueprint"] == {"width": 5, "depth": 1}
    assert {"training.smoothing", "blueprint.depth"} <= set(spec["defaults"])


def test_a_setting_added_at_its_default_renames_no_variant():
    def name(training):
        recipes = Recipes({"run": Recipe("train", {})})
        return recipes.claim("run{variant}", Recipe("train", {}, {"training": training}))

    assert name(TrainingSettings(epochs=2)) == name(LaterTraining(epochs=2))
    assert name(LaterTraining(epochs=2)) != name(LaterTraining(epochs=2, smoothing=0.1))
