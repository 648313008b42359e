"""Every built-in objective by name. A user's own enters through `extensions.objectives`."""

from cxr_curriculum.training.objectives.settings import CrossEntropySettings, FocalSettings, ObjectiveSettings
from cxr_curriculum.training.rewards.settings import GrpoSettings, ScstSettings

OBJECTIVES: dict[str, type[ObjectiveSettings]] = {
    "cross_entropy": CrossEntropySettings,
    "focal": FocalSettings,
    "scst": ScstSettings,
    "grpo": GrpoSettings,
}
