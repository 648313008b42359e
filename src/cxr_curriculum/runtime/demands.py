"""What a metric or a difficulty score declares that it needs of the machine."""

from typing import Literal

from pydantic import NonNegativeInt

from cxr_curriculum.runtime.schema import Hardware, Section

Device = Literal["cpu", "gpu"]


class Demands(Section):
    """A job that runs the code asks a scheduler for these, on top of its own. Changing one reruns nothing."""

    device: Hardware[Device] = "cpu"  # `gpu` gets the job that runs it a card
    memory_mb: Hardware[NonNegativeInt] = 0  # memory that it needs beyond the job's own
    minutes: Hardware[NonNegativeInt] = 0  # time that it needs beyond the job's own
