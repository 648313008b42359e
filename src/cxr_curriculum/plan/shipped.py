"""The experiments and tables that come with the package, in papers/."""

from pathlib import Path
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.config.parsing import read_shipped
from cxr_curriculum.config.sections import TableSettings
from cxr_curriculum.plan.experiment_keys import Raw

PAPERS = Path(__file__).parent / "papers"
# Users have the names in these files for things of their own, which win.
GIVING_WAY = ("rewards", "baselines", "curricula")


def shipped(part: str, config: Config | None = None) -> dict[str, Any]:
    """The papers' `experiments` or `tables`; given a project's config, those that stand beside its own."""
    found: dict[str, Any] = {}
    for name in ("cmcl", "gitcxr", "beyond", "findings", *GIVING_WAY):
        paper = read_shipped(PAPERS / f"{name}.yaml")
        found |= (_beside_own(paper, config) if config and name in GIVING_WAY else paper)[part]
    return found


def given_tables(config: Config) -> dict[str, TableSettings]:
    """The papers' tables, then the user's."""
    tables = {name: TableSettings.model_validate(table) for name, table in shipped("tables", config).items()}
    return tables | config.tables


def _beside_own(paper: Raw, config: Config) -> Raw:
    """Without what the user has named too, and without all that rests on that."""
    own = {str(name).lower() for name in (*config.experiments, *config.extensions.models, *config.extensions.methods)}
    listed, experiments = paper["experiments"], {}
    for name, keys in listed.items():  # each stands after the one that it is like
        if own.isdisjoint([name, keys.get("like")]):
            experiments[name] = keys
        else:
            own.add(name)
    tables = {name: keys for name, keys in paper["tables"].items() if name not in map(str.lower, config.tables)}
    return {"experiments": experiments, "tables": tables if experiments == listed else {}}
