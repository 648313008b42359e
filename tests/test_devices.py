import threading

import pytest
import torch

from cxr_curriculum import devices


@pytest.fixture(autouse=True)
def release_cards():
    yield
    devices._held.clear()


def test_each_job_gets_a_card_of_its_own_and_a_further_job_waits(tmp_path):
    cards = ["first", "second"]
    assert [devices.claim_card(cards, tmp_path) for _ in cards] == [0, 1]
    claimed = []
    third = threading.Thread(target=lambda: claimed.append(devices.claim_card(cards, tmp_path)))
    third.start()
    third.join(0.2)
    assert claimed == []
    devices._held[1].release()
    third.join()
    assert claimed == [1]


def test_shared_cards_fill_evenly(tmp_path):
    assert [devices.claim_card(["first", "second"], tmp_path, jobs_per_card=2) for _ in range(4)] == [0, 1, 0, 1]


@pytest.mark.gpu
def test_a_gpu_is_chosen_and_computes_in_bf16_where_it_can():
    device = devices.choose_device()
    with devices.mixed_precision(device):
        product = torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)
    assert product.is_cuda
    assert (product.dtype == torch.bfloat16) == (torch.cuda.get_device_capability(device) >= (8, 0))
