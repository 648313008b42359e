import threading
import warnings
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional

from cxr_curriculum.errors import UserError
from cxr_curriculum.plan import hardware
from cxr_curriculum.plan.hardware import Gpus, check_gpus
from cxr_curriculum.runtime import devices

CARDS = ["first", "second"]


@pytest.fixture(autouse=True)
def a_fresh_process(monkeypatch):
    for name in ("CXR_DEVICE", *devices._SLURM_CARDS):
        monkeypatch.delenv(name, raising=False)
    devices.release_cards()
    yield
    devices.release_cards()


@pytest.fixture
def old_driver(monkeypatch):
    def is_available():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. Please update", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


@pytest.fixture
def two_v100s(monkeypatch, tmp_path):
    def no_code(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    answers = {"is_available": True, "device_count": 2, "get_device_name": "Tesla V100"}
    answers |= {"get_device_capability": (7, 0), "get_arch_list": ["sm_75", "sm_100", "compute_120"]}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=index))
    monkeypatch.setattr(torch, "ones", no_code)
    monkeypatch.setattr(devices.tempfile, "tempdir", str(tmp_path))


def test_each_job_gets_cards_of_its_own_and_holds_none_while_it_waits(tmp_path, monkeypatch):
    waiting, go_on, claimed = threading.Event(), threading.Event(), []
    monkeypatch.setattr(devices, "time", SimpleNamespace(sleep=lambda _: (waiting.set(), go_on.wait())))
    assert devices.claim_cards(CARDS, tmp_path) == [0]
    pair = threading.Thread(target=lambda: claimed.extend(devices.claim_cards(CARDS, tmp_path, count=2)), daemon=True)
    pair.start()
    assert waiting.wait(30)
    assert devices.claim_cards(CARDS, tmp_path) == [1]
    devices.release_cards()
    go_on.set()
    pair.join()
    assert claimed == [0, 1]


def test_shared_cards_fill_evenly_and_no_job_gets_one_twice(tmp_path):
    claims = [devices.claim_cards(CARDS, tmp_path, jobs_per_card=3, count=count) for count in (1, 2, 1, 1)]
    assert claims == [[0], [1, 0], [1], [0]]


@pytest.mark.parametrize("name", devices._SLURM_CARDS)
def test_a_job_that_slurm_gave_a_gpu_stops_without_one_unless_told(name, old_driver, monkeypatch):
    monkeypatch.setenv(name, "1" if name == "SLURM_GPUS_ON_NODE" else "0")  # the others hold the cards' numbers
    with pytest.raises(UserError, match=r"SLURM gave this job a GPU.*too old.*driver 580 or newer.*CXR_DEVICE=cpu"):
        devices.choose_device()
    monkeypatch.setenv("CXR_DEVICE", "cpu")
    assert devices.choose_device().type == "cpu"


def test_a_job_that_asked_for_no_gpu_takes_the_cpu(old_driver, monkeypatch):
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "0")
    assert devices.choose_device().type == "cpu"


@pytest.mark.parametrize(("asked", "message"), [("cuda", "was asked for, but torch finds none"), ("gpu", "no device")])
def test_a_device_that_is_not_there_is_refused(asked, message, old_driver, monkeypatch):
    monkeypatch.setenv("CXR_DEVICE", asked)
    with pytest.raises(UserError, match=message):
        devices.choose_device()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware, "ask_torch", Gpus)
    with pytest.raises(UserError, match="Jobs would stop"):
        check_gpus("cpu", 1)


def test_a_card_that_torch_has_no_code_for_is_named_with_its_remedy(two_v100s):
    with pytest.raises(UserError, match=r"Tesla V100 .* is 7\.0, .* starts at 7\.5\. Install the build for CUDA 12\.6"):
        devices.choose_device()
    found = Gpus(**devices.try_cards())
    assert (found.names, len(found.faults)) == ([], 2)


def test_more_processes_than_cards_are_refused(two_v100s):
    with pytest.raises(UserError, match="`processes_per_run` is 3, but this job sees 2"):
        devices.choose_devices(3)
    assert list(map(str, devices.choose_devices(2))) == ["cuda:0", "cuda:1"]


@pytest.mark.parametrize(
    ("found", "processes", "expected"),
    [
        (Gpus(["H100"] * 2), 2, "ok"),
        (Gpus(["H100"]), 2, "FAILED `processes_per_run` is 2"),
        (Gpus(faults=["No code."]), 1, "FAILED No code."),
        (Gpus(["H100"], ["No code."]), 1, "No code."),
        (Gpus(absent="it is too old."), 1, "This machine has NVIDIA's driver, but it is too old. Jobs on this"),
    ],
)
def test_the_check_passes_only_on_torchs_word(found, processes, expected, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(hardware, "may_have_gpu", lambda: True)
    monkeypatch.setattr(hardware, "ask_torch", lambda: found)
    try:
        said = check_gpus("cpu", processes) or "ok"
    except UserError as error:
        said = f"FAILED {error}"
    assert said.startswith(expected)


def test_torch_answers_from_a_child_process_whose_crash_is_a_fault(monkeypatch):
    found = hardware.ask_torch.__wrapped__()
    assert len(found.names) == torch.cuda.device_count()
    assert bool(found.absent) != torch.cuda.is_available()
    monkeypatch.setattr(hardware, "ASK_TORCH", "raise ImportError('no libcudart')")
    assert "no libcudart" in hardware.ask_torch.__wrapped__().faults[0]


def test_bf16_turns_cudnns_attention_off(monkeypatch):
    monkeypatch.setattr(devices, "has_bf16", lambda _: True)
    torch.backends.cuda.enable_cudnn_sdp(True)
    with devices.mixed_precision(torch.device("cpu")):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.flash_sdp_enabled() and torch.backends.cuda.mem_efficient_sdp_enabled()


@pytest.mark.gpu
def test_a_gpu_is_chosen_and_computes_in_bf16_where_it_can():
    device = devices.choose_device()
    with devices.mixed_precision(device):
        product = torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)
    assert product.is_cuda
    assert (product.dtype == torch.bfloat16) == (torch.cuda.get_device_capability(device) >= (8, 0))


@pytest.mark.gpu
@pytest.mark.parametrize("masked", [False, True])
def test_attention_takes_a_fused_kernel_that_is_not_cudnns(masked):
    device = devices.choose_device()
    states = torch.randn(2, 12, 64, 64, device=device, requires_grad=True)
    mask = torch.ones(64, 64, dtype=torch.bool, device=device).tril() if masked else None
    with devices.mixed_precision(device):
        kernel = functional.scaled_dot_product_attention(states, states, states, mask).grad_fn.name()
    assert "Flash" in kernel or "Efficient" in kernel
