"""Whether an engine's library is installed, and the command that adds it."""

import re
import shlex
import sys
from importlib import metadata

from packaging.requirements import Requirement

from simor_lib.base.errors import InputError

OPENNMT, OPENNMT_VERSION = "OpenNMT-py", "3.5.1"


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _command(arguments: list[str]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])


def require_transformers() -> None:
    if not _version("transformers"):
        command = _command(["transformers"])
        raise InputError(f"A pretrained model needs transformers. Add it with:\n{command}")
    # Beside a torch that is too old for it, transformers acts as if there were none.
    needs = map(Requirement, metadata.requires("transformers") or [])
    fitting = (n.specifier for n in needs if n.name == "torch" and '"torch"' in str(n.marker))
    if (wanted := next(fitting, None)) and not wanted.contains(_version("torch") or "0", True):
        raise InputError(
            f"transformers {_version('transformers')} needs torch{wanted}, but this is torch "
            f"{_version('torch')}. Get a pair that fits with:\n{_command(['transformers[torch]'])}"
        )


def require_opennmt() -> None:
    """It pins a torch below 2.3, so it is installed alone, after our `opennmt` extra."""
    declared = (line.partition(";") for line in metadata.requires("simor") or [])
    needs = [need.strip() for need, _, marker in declared if "opennmt" in marker]
    missing = [need for need in needs if not _version(re.split(r"[^\w.-]", need)[0])]
    steps = [missing] if missing else []
    if _version(OPENNMT) != OPENNMT_VERSION:
        steps.append(["--no-deps", f"{OPENNMT}=={OPENNMT_VERSION}"])
    if steps:
        raise InputError(
            f"engine is 'opennmt', which needs {OPENNMT} {OPENNMT_VERSION}. Set engine to 'torch', "
            f"or add it with:\n{' && '.join(map(_command, steps))}"
        )
