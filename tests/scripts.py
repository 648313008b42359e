"""A rule's program, to call in this process."""

import runpy

from cxr_curriculum.installation import SCRIPTS


def script(name):
    return runpy.run_path(str(SCRIPTS / f"{name}.py"))["main"]
