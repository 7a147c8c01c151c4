"""From the `device`, `precision` and `threads` parameters to torch's terms."""

from functools import cache

import torch

from simor_lib.base.errors import InputError
from simor_lib.base.machine import job_has_gpus, visible_gpus
from simor_lib.base.progress import log
from simor_lib.models.recipe import Hardware

TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
FIRST_WITH_BF16 = 8  # the compute capability of Ampere GPUs; older ones only emulate it
ADVICE = "Install a torch for your GPU and its driver (see pytorch.org), or set device to 'cpu'."


@cache
def _fault(kind: str) -> str:
    """Say why torch cannot compute on this kind of GPU. It may see one, yet lack its kernels."""
    if not (torch.cuda if kind == "cuda" else torch.backends.mps).is_available():
        return f"torch {torch.__version__} finds no {kind.upper()} device"
    try:
        ones = torch.ones(2, 2, device=kind)
        (torch.view_as_complex(ones @ ones) * 2).cpu()  # relative positions are complex numbers
    except (RuntimeError, TypeError) as error:
        cause = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot compute on the {kind.upper()} device ({cause})"
    return ""


@cache
def _working_kind(knows_mps: bool) -> str:
    """Choose the device for `auto`. Warn once if that is the CPU although there is a GPU."""
    has_mps = knows_mps and torch.backends.mps.is_available()
    kind = "mps" if has_mps else "cuda"
    if not (fault := _fault(kind)):
        return kind
    if job_has_gpus():
        raise InputError(f"This Slurm job has a GPU, but {fault}. {ADVICE}")
    if has_mps or torch.cuda.is_available() or visible_gpus():
        log.warning("The CPU does this work: there is a GPU, but %s. %s", fault, ADVICE)
    return "cpu"


def use_hardware(hardware: Hardware, knows_mps: bool = True) -> torch.device:
    torch.set_num_threads(hardware.threads)
    torch.set_flush_denormal(True)  # a confident model makes many, and they are slow
    kind = _working_kind(knows_mps) if hardware.device == "auto" else hardware.device
    if kind == "mps" and not knows_mps:
        raise InputError("device is 'mps', which OpenNMT-py lacks. Use 'cpu', or engine 'torch'.")
    if kind != "cpu" and (fault := _fault(kind)):
        raise InputError(f"device is {kind!r}, but {fault}. {ADVICE}")
    if kind == "cuda" and hasattr(torch.backends.cuda, "enable_cudnn_sdp"):
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape
    return torch.device(kind)


def training_precision(hardware: Hardware, device: torch.device, knows_bf16: bool = True) -> str:
    """Choose a key of `TYPES`. With CUDA, `auto` is bf16 if it can be, and else fp16."""
    asked = hardware.precision
    if device.type == "mps":
        if asked not in ("auto", "fp32"):
            raise InputError(f"precision is {asked!r}, but Apple's GPU trains in fp32. Use 'auto'.")
        return "fp32"
    if device.type == "cpu":
        if asked == "fp16":
            raise InputError("precision is 'fp16', which needs CUDA. Use 'auto', 'fp32' or 'bf16'.")
        usual = hardware.auto_on_cpu if knows_bf16 else "fp32"
        return usual if asked == "auto" else asked
    has_bf16 = torch.cuda.get_device_capability(device)[0] >= FIRST_WITH_BF16
    if asked == "auto":
        return "bf16" if has_bf16 and knows_bf16 else "fp16"
    if asked == "bf16" and not has_bf16:
        raise InputError("precision is 'bf16', which this GPU lacks. Use 'auto' or 'fp16'.")
    return asked


def device_name(device: torch.device, precision: str) -> str:
    name = f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type
    return name if precision == "fp32" else f"{name}, {precision}"
