"""Writes a report for each study with the model in this folder, as ReXrank calls it. For research only.

python inference.py --input_json_file IN.json --save_json_file OUT.json --img_root_dir IMAGES
python inference.py IN.json OUT.json [IMAGES]

It runs the code in code/, and needs only the libraries of environment.yaml. A folder or a sheet may stand for IN.json.
"""

import argparse
import logging
import sys
from pathlib import Path

FLAGS = ("input_json_file", "save_json_file", "img_root_dir")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, help="the three flags' values, in their order")
    for flag in FLAGS:
        parser.add_argument(f"--{flag}", type=Path)
    parser.add_argument("--device", help="by default a GPU, if there is one")
    parser.add_argument("--any-body-part", action="store_true", help="keep images whose header names another part")
    given = parser.parse_args()
    unnamed = iter(given.paths)
    studies, out, root = (getattr(given, flag) or next(unnamed, None) for flag in FLAGS)
    if not studies or not out or next(unnamed, None):
        parser.error("give the input file, the output file and, at most, the images' folder")

    folder = Path(__file__).resolve().parent
    sys.path.insert(0, str(folder / "code"))
    from cxr_curriculum.data.settings import FolderSettings
    from cxr_curriculum.errors import UserError
    from cxr_curriculum.prediction.batch import predict_studies

    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        print(
            predict_studies(
                folder, studies, out, root, FolderSettings(chest_only=not given.any_body_part), given.device
            )
        )
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
