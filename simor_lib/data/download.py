"""Fetching a data set's files into `data_dir` when they are not there."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pooch

from simor_lib.errors import InputError
from simor_lib.progress import Progress, log


class _Meter:
    """What pooch asks of a progress bar."""

    def __init__(self, label: str) -> None:
        self.total = 0  # set by pooch; stays 0 if the server does not say
        self.progress = Progress(label, 0, "bytes")

    def update(self, size: int) -> None:
        self.progress.total = max(self.total, self.progress.done + size)
        self.progress.advance(size)

    def reset(self) -> None:
        self.progress.every = float("inf")  # pooch counts the whole file again at the end

    def close(self) -> None:
        log.info("%s: downloaded", self.progress.label)


@dataclass(frozen=True)
class DataFolder:
    path: Path
    mirror: str = ""  # stands in for the scheme and host of every official address

    def fetch(self, name: str, url: str, sha256: str | None = None) -> Path:
        """The file `name`, as the user put it here or else downloaded from `url`."""
        path = self.path / name
        if path.exists():
            if sha256 and pooch.file_hash(str(path)) != sha256:
                raise InputError(
                    f"{path}: its SHA-256 is not {sha256}. Delete it, or replace it with {url}"
                )
            return path
        address = self.mirror.rstrip("/") + urlsplit(url).path if self.mirror else url
        log.info("%s: downloading %s", name, address)
        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=_Meter(name), chunk_size=2**16, timeout=60)
        try:
            pooch.retrieve(address, sha256, path.name, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {name}. Get {url} yourself and save it as {path}, or set "
                f"data_dir to a folder that holds it. The cause: {error}"
            ) from None
        return path
