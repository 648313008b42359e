"""IU X-Ray's MeSH codes as the 13 abnormal observations.

People gave the codes (Demner-Fushman et al., 2016). This mapping is model-made.
"""

from collections.abc import Iterable

from cxr_curriculum.data.observations import ABNORMAL, NEGATIVE, POSITIVE

NOT_CODED = "no indexing"

# A code counts when its first part is the heading and, where a qualifier follows, a later part is that qualifier.
CODES = {
    "Enlarged Cardiomediastinum": ("mediastinum/prominent", "mediastinum/enlarged", "mediastinum/large"),
    "Cardiomegaly": ("cardiomegaly", "cardiac shadow/enlarged", "cardiac shadow/borderline"),
    "Lung Opacity": ("opacity", "airspace disease", "infiltrate", "density", "markings", "cicatrix"),
    "Lung Lesion": ("nodule", "mass"),
    "Edema": ("pulmonary edema", "pulmonary congestion", "heart failure"),
    "Consolidation": ("consolidation",),
    "Pneumonia": ("pneumonia",),
    "Atelectasis": ("pulmonary atelectasis",),
    "Pneumothorax": ("pneumothorax", "hydropneumothorax", "hemopneumothorax"),
    "Pleural Effusion": ("pleural effusion",),
    "Pleural Other": ("thickening/pleura", "costophrenic angle/blunted"),
    "Fracture": ("fractures, bone",),
    "Support Devices": (
        *("catheters, indwelling", "implanted medical device", "tube, inserted", "medical device", "stents"),
    ),
}


def mesh_labels(codes: Iterable[str]) -> tuple[int, ...] | None:
    """1 or 0 for each of ABNORMAL, or None for a study that was not coded.

    `codes` are whole, as in `Thickening/pleura/apex`: four observations depend on a qualifier.
    """
    found = set()
    for code in codes:
        heading, *qualifiers = (" ".join(part.lower().split()) for part in code.split("/"))
        found |= {heading, *(f"{heading}/{qualifier}" for qualifier in qualifiers)}
    if not found - {"", NOT_CODED}:
        return None
    return tuple(NEGATIVE if found.isdisjoint(CODES[name]) else POSITIVE for name in ABNORMAL)
