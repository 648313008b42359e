"""The param of rules that label texts."""

from cxr_curriculum.planning.specs import spec
from cxr_curriculum.settings.labels import LabellerSettings


def labeller_spec(script: str, labeller: LabellerSettings, /, **values: object) -> str:
    """`spec` for a script whose `main` takes `labeller` and passes it to `label_texts`.

    It covers the chosen labeller's code and settings, and nothing of the other's.
    """
    used = labeller if labeller.name == "chexbert" else {"name": labeller.name}
    return spec(script, loads=[labeller.module], labeller=used, **values)
