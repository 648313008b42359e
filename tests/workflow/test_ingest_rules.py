import os
import subprocess
import time

import pytest

from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.installation import PROJECT
from tests.data.imaging.image_files import flat
from tests.data.ingesting import kaggle_files, write
from tests.workflow.warm_python import warm_python

IMAGE = "images/images_normalized/1_IM-7-1001.dcm.png"


@pytest.mark.workflow
def test_touching_reruns_nothing_but_an_image_replaced_by_one_of_its_size_is_decoded(tmp_path):
    root = write(kaggle_files([1, 2]) | {IMAGE: flat(10)}, tmp_path / "my [data]" / "iu_xray")
    (tmp_path / "config.yaml").write_text(
        "{dataset: iu_xray, data_dir: 'my [data]', preset: cpu, datasets: {iu_xray: {shards: 1}}}"
    )
    shard = "results/iu_xray/pixels/shard-000.parquet"

    def snakemake():
        command = [warm_python(), "-m", "snakemake", shard, "--cores", "1", "--directory", str(tmp_path)]
        done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr, dict(iter_pixels([tmp_path / shard]))["1_IM-7-1001"].mean()

    assert snakemake()[1] == 10
    later = time.time() + 5
    for path in root.rglob("*"):
        os.utime(path, (later, later))
    assert "Nothing to be done" in snakemake()[0]
    write({IMAGE: flat(20)}, root)
    assert snakemake()[1] == 20
