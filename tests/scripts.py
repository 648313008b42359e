"""A rule's program, to call in this process."""

from typing import get_type_hints

from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime.jobs import Job, load_script


def script(name):
    """Takes the fields of the script's task, by name or in order."""
    main = load_script(SCRIPTS / f"{name}.py")
    kind = get_type_hints(main)["task"]

    def call(*values, **named):
        fields = [field for field in kind.model_fields if field != "job"]
        main(kind.model_construct(**{"job": Job()} | dict(zip(fields, values, strict=False)) | named))

    return call
