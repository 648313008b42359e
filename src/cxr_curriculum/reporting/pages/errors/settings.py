"""A paper's figure of examples, from studies that were chosen in errors.html."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from cxr_curriculum.runtime.schema import Section, listed

MOST_STUDIES, MOST_SYSTEMS, USUAL_SYSTEMS = 8, 5, 3  # a page holds no more


def _ids(value: object) -> object:
    given = value if isinstance(value, list | tuple) else listed(value) if isinstance(value, str) else [value]
    if not all(isinstance(each, str) for each in given):  # type: ignore[attr-defined]
        raise ValueError('put each id in quotes, as in ["0123"], since YAML would read 0123 as the number 83')
    return given


class ExampleFigure(Section):
    # The test studies' ids, as errors.html shows them.
    studies: Annotated[tuple[str, ...], BeforeValidator(_ids), Field(min_length=1, max_length=MOST_STUDIES)]
    # Systems of errors.html, by their row's or their own name; empty means its first three trained models.
    systems: Annotated[tuple[str, ...], BeforeValidator(listed), Field(max_length=MOST_SYSTEMS)] = ()
