"""An experiment's route: checked against those that exist, and as its training job is told of it."""

from collections.abc import Mapping

from cxr_curriculum.config.messages import nearest, validated
from cxr_curriculum.curriculum.settings import (
    ORDERED_ROUTES,
    ROUTE_SETTINGS,
    CurriculumChoice,
    CurriculumSettings,
    Probe,
    Route,
    Schedule,
)
from cxr_curriculum.errors import UserError


def with_route(curriculum: CurriculumSettings, routes: Mapping[str, Route], experiment: str) -> CurriculumSettings:
    """With the `scores` that its route reads, if that follows the model."""
    name, key = curriculum.route, f"experiments.{experiment}.curriculum"
    if name is None or name in ORDERED_ROUTES:
        return curriculum
    if name not in routes:
        advice = f"{nearest(name, [*ORDERED_ROUTES, *routes])} Your own go under `extensions.routes`."
        raise UserError(f"`{key}.route`: `{name}` is no route. {advice}")
    route = routes[name]
    unread = {
        "scores": curriculum.scores not in ((), route.scores),
        "reverse": curriculum.reverse,
        "pacing": curriculum.pacing != "root" and not route.paced,
    }
    for setting in filter(unread.get, unread):
        raise UserError(f"`{key}.{setting}` would do nothing on the route `{name}`. Leave it out, or set it to null.")
    if kind := ROUTE_SETTINGS.get(name):
        given = validated(kind, curriculum.settings.get(name, {}), [*key.split("."), "settings", name])
        curriculum = curriculum.model_copy(update={"settings": curriculum.settings | {name: given.model_dump()}})
    return curriculum.model_copy(update={"scores": route.scores})


def is_paced(curriculum: CurriculumSettings, routes: Mapping[str, Route]) -> bool:
    """Whether it has a pacing function, and so a length T."""
    name = curriculum.chosen_route
    return routes[name].paced if name and name in routes else name not in (None, "length")


def choice_of(curriculum: CurriculumSettings, routes: Mapping[str, Route], pacing: str) -> CurriculumChoice:
    """Settings that the experiment does not use stay at their defaults, so that changing them retrains nothing."""
    if isinstance(curriculum, Probe):
        return curriculum.choice
    name, given = str(curriculum.chosen_route), curriculum.settings
    choice = CurriculumChoice(reweighted=curriculum.reweighted)
    if is_paced(curriculum, routes):
        own, schedule = given.get(curriculum.pacing, {}), Schedule.of(curriculum.schedule)
        choice = CurriculumChoice(route=name, schedule=schedule, pacing=pacing, pacing_settings=own)
    if name in routes:
        return choice.model_copy(update={"route": name, "function": routes[name].path, "settings": given.get(name, {})})
    return choice
