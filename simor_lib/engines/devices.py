"""From the `device` and `threads` parameters to a torch device."""

import torch

from simor_lib.errors import InputError
from simor_lib.recipe import Hardware


def use_hardware(hardware: Hardware) -> torch.device:
    torch.set_num_threads(hardware.threads)
    torch.set_flush_denormal(True)  # a confident model makes many, and they are slow
    if hardware.device == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if hardware.device == "cuda":
        raise InputError("device is 'cuda', but torch finds no CUDA device. Use 'cpu' or 'auto'.")
    return torch.device("cpu")


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"
