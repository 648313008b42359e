"""Tells from a DICOM header that an image shows a part of the body far from the chest."""

import re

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


def far_part(*names: str) -> str | None:
    """Why the image is left out, if it is. Of `names`, in capitals, the first that names a known part decides."""
    for name in names:
        if _CHEST.search(name):
            return None
        if part := next((word for word in name.split() if word in FAR_PARTS), None):
            return f"not a chest image: its header names {part}"
    return None
