import gc
import multiprocessing
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from cxr_curriculum.plan import digests
from tests.workflow.warm_python import warm_python

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of jobs would compile the package anew
sys.dont_write_bytecode = False
# Libraries make millions of objects that live to the end, and every full collection would walk through them all.
gc.set_threshold(100_000, 20, 100)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LONGEST_FIRST = ["test_table4.py", "test_release.py", "test_slurm.py", "test_store.py", "test_hospital.py"]
MANY_TESTS = 1000


@pytest.fixture(scope="session", autouse=True)
def spare_repeated_work(request, tmp_path_factory):
    """All tests share the outlines of source files. In a long run, each DICOM decoder is a fork of the warm Python."""
    gc.freeze()
    digests.OUTLINES = tmp_path_factory.mktemp("outlines")
    if len(request.session.items) > MANY_TESTS:
        multiprocessing.set_executable(warm_python())


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def made_up_pixels(tmp_path, monkeypatch):
    """Works in a folder that holds a dozen made-up studies, for `tests.building.Builder`."""
    from tests.building import write_dataset

    monkeypatch.chdir(tmp_path)
    return write_dataset()


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left with one at the end."""
    ranks = {Path(__file__).parent / "workflow" / name: rank for rank, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
