import pytest
from pydicom import Dataset

from cxr_curriculum.data.imaging.decode import decode_image
from cxr_curriculum.data.layouts.folder import read_catalogue
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError
from tests.data.imaging.image_files import dicom, saved
from tests.data.ingesting import write

REASON = "not a chest image: its header names {}"


def region(meaning):
    item = Dataset()
    item.CodeMeaning = meaning
    return {"AnatomicRegionSequence": [item]}


@pytest.mark.parametrize(
    ("tags", "part"),
    [
        ({"BodyPartExamined": "HIP"}, "HIP"),
        ({"BodyPartExamined": "LOW_EXTREMITY", "StudyDescription": "Chest and leg"}, "EXTREMITY"),
        (region("Knee joint"), "KNEE"),
        ({"BodyPartExamined": "", "SeriesDescription": "Left hand PA"}, "HAND"),
        ({"SeriesDescription": "AP", "StudyDescription": "XR pelvis"}, "PELVIS"),
        ({"SeriesDescription": "Thorax AP", "StudyDescription": "XR pelvis"}, None),
        ({"BodyPartExamined": "CHEST", "StudyDescription": "Before hip surgery"}, None),
        (region("Chest, Abdomen and Pelvis"), None),
        ({"BodyPartExamined": "ABDOMEN"}, None),
        *(({"BodyPartExamined": name}, "LSPINE") for name in ("L-SPINE", "L SPINE")),
        *(({"BodyPartExamined": f"{end}_EXM"}, f"{end}EXM") for end in ("UP", "LOW")),
        ({"BodyPartExamined": "HIPJOINT"}, "HIP"),
        *(({"SeriesDescription": name}, None) for name in ("PA ARM RAISED", "AP head of bed 30", "PA hands on hips")),
        ({}, None),
    ],
)
def test_a_dataset_and_the_decoder_agree_on_the_part(tmp_path, tags, part):
    reason, content = part and REASON.format(part), saved(dicom(**tags))
    sheet = b"path,study_id,patient_id,findings\na,1,1,Clear.\nb,2,2,Clear.\n"
    root = write({"a": saved(dicom()), "b": content, "reports.csv": sheet}, tmp_path)
    assert decode_image(content).other_part == reason
    left_out = [("b", reason), ("2", "study has no image of the chest")] if part else []
    assert read_catalogue(root, FolderSettings()).exclusions.rows() == left_out
    assert len(read_catalogue(root, FolderSettings(chest_only=False)).images) == 2


def test_a_dataset_of_other_parts_alone_is_refused_with_the_setting(tmp_path):
    write({"a": saved(dicom(BodyPartExamined="HIP")), "reports.csv": b"path,patient_id,report\na,1,x\n"}, tmp_path)
    with pytest.raises(UserError, match=r"names HIP.*`chest_only: false`"):
        read_catalogue(tmp_path, FolderSettings())
