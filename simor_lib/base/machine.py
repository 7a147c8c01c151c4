"""The machine and the commit that this process runs on, and the signals that reach it."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import archspec.cpu
from archspec.cpu.detect import detected_info

# Slurm sets one or both in a job that has GPUs.
JOB_GPUS = ("SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def computes_bf16() -> bool:
    """Whether the processor has instructions for it. Only Linux has been seen to gain by them.

    Its own flags are read: a virtual machine hides a few, and so passes for an older kind.
    """
    return sys.platform == "linux" and "avx512_bf16" in detected_info().features


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, by CUDA's names for them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        listed = "" if answer.returncode else answer.stdout
    return [name for name in (listed or "").replace(",", " ").split() if not name.startswith("-")]


def job_has_gpus() -> bool:
    count, numbers = (os.environ.get(name, "") for name in JOB_GPUS)
    return count not in ("", "0") or bool(numbers)


@contextmanager
def signal_blocked(name: str) -> Iterator[None]:
    """This signal waits until the block ends, and never reaches a process that starts in it."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name]])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def git(folder: Path, *arguments: str) -> bytes:
    """What it prints; nothing, without git or without the folder."""
    if not (folder.is_dir() and shutil.which("git")):
        return b""
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout


def commit_of(package: Path) -> str:
    """Of a checkout, with "-dirty" if the package is edited; or the one that pip installed from.

    It is empty for a wheel. A repository further up is the user's, and says nothing of this code.
    """
    if (package.parent / ".git").exists():
        commit = git(package, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
        return commit and commit + "-dirty" * bool(git(package, "status", "--porcelain", "."))
    origin = json.loads(distribution("simor").read_text("direct_url.json") or "{}")
    return str(origin.get("vcs_info", {}).get("commit_id", ""))


@cache
def provenance() -> dict[str, str]:
    """A cloud machine's brand names no generation, so the microarchitecture follows it."""
    processor = f"{archspec.cpu.brand_string() or 'unknown'} ({archspec.cpu.host().name})"
    return {"commit": commit_of(Path(__file__).parents[1]), "processor": processor}
