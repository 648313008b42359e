"""Tells from a DICOM header that an image shows a part of the body far from the chest."""

import re
from itertools import pairwise

# DICOM's terms (PS3.16, annex L) and common words for them. A neighbour such as the abdomen, the shoulder or the neck
# is not here: its image may show the lungs, and chest images often bear its name.
_FAR = """
SKULL HEAD BRAIN ORBIT ORBITS SINUS SINUSES NOSE JAW MANDIBLE MAXILLA TMJ ZYGOMA MASTOID SELLA FACIAL EYE EAR MOUTH
TEETH EXTREMITY EXTREMITIES LIMB UPRLIMB LWRLIMB UPEXM LOWEXM ARM UPPERARM HUMERUS ELBOW FOREARM RADIUS ULNA
RADIUSULNA WRIST SCAPHOID HAND HANDS FINGER FINGERS THUMB LSPINE LSSPINE SSPINE LUMBAR LUMBOSACRAL SACRUM COCCYX
SIJOINT SACROILIAC PELVIS ABDOMENPELVIS ILIUM BLADDER HIP HIPS LEG LEGS LOWERLEG THIGH FEMUR KNEE KNEES PATELLA CALF
TIBIA FIBULA TIBIAFIBULA ANKLE ANKLES CALCANEUS HEEL FOOT FEET TOE TOES
SCHÄDEL SCHAEDEL BECKEN HÜFTE HUEFTE KNIE FUSS LWS CRANE BASSIN HANCHE GENOU PIED CRANEO CADERA RODILLA MANO
"""
FAR_PARTS = frozenset(_FAR.split())
_CHEST = re.compile(r"CHEST|THORA|T[OÓ]RA[XC]|LUNG|PULMO|POUMON|HEART|\b(CXR|RIBS?)\b|WHOLE ?BODY")
# How the patient was placed, which says nothing of the part shown.
_POSTURE = re.compile(
    r"\bHEAD (OF (THE )?BED|END)\b|\b(ARMS?|HANDS?|HEAD|LEGS?|KNEES?|FEET) "
    r"(RAISED|ELEVATED|LIFTED|UP|DOWN|TURNED|FIRST|(ON|OVER|ABOVE|BEHIND|AT|BY) \w+)\b|\b(RAISED|ELEVATED) \w+"
)


def far_part(*names: str) -> str | None:
    """Why the image is left out, if it is. Of `names`, in capitals, the first that names a known part decides."""
    for name in names:
        if _CHEST.search(name):
            return None
        words = _POSTURE.sub(" ", name).split()
        # A term may be written apart, as in L-SPINE, or run together, as in HIPJOINT.
        terms = [*(word.removesuffix("JOINT") for word in words), *words, *map("".join, pairwise(words))]
        if part := next((term for term in terms if term in FAR_PARTS), None):
            return f"not a chest image: its header names {part}"
    return None
