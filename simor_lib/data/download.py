"""Fetching a data set's files into `data_dir` when they are not there."""

from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from simor_lib.base.errors import InputError
from simor_lib.base.progress import Progress, log
from simor_lib.base.storage import file_sha256

CHUNK, TIMEOUT = 2**16, 60  # bytes, seconds


def _complete(part: Path, address: str, label: str) -> None:
    """Get what `part` lacks. The server's tag of the file keeps two versions from being joined."""
    import requests  # noqa: PLC0415  # most processes download nothing

    tag, headers = part.with_suffix(".tag"), {"Accept-Encoding": "identity"}
    have = part.stat().st_size if part.exists() and tag.exists() else 0
    if have and (known := tag.read_text("latin-1")):
        have -= 1  # so that the range is never empty
        headers |= {"Range": f"bytes={have}-", "If-Range": known}
    with requests.get(address, headers=headers, stream=True, timeout=TIMEOUT) as reply:
        reply.raise_for_status()
        if reply.status_code == HTTPStatus.PARTIAL_CONTENT:
            log.info("%s: resuming from byte %s", label, have)
        else:
            have = 0
            part.unlink(missing_ok=True)
            tag.write_text(
                reply.headers.get("ETag", reply.headers.get("Last-Modified", "")), "latin-1"
            )
        size = have + int(reply.headers.get("Content-Length", 0))
        progress = Progress(label, size, "bytes", done=have)
        with part.open("ab") as file:
            file.truncate(have)
            for chunk in reply.iter_content(CHUNK):
                file.write(chunk)
                progress.total = max(size, progress.done + len(chunk))
                progress.advance(len(chunk))
    tag.unlink()


@dataclass(frozen=True)
class DataFolder:
    path: Path
    mirror: str = ""  # stands in for the scheme and host of every official address

    def fetch(self, name: str, url: str, sha256: str | None = None) -> Path:
        """The file `name`, as the user put it here or else downloaded from `url`."""
        path = self.path / name
        if path.exists():
            if sha256 and file_sha256(path) != sha256:
                raise InputError(
                    f"{path}: its SHA-256 is not {sha256}. Delete it, or replace it with {url}"
                )
            return path
        address = self.mirror.rstrip("/") + urlsplit(url).path if self.mirror else url
        part = path.with_name(f".{path.name}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(part.with_suffix(".lock")):
                if not path.exists():
                    log.info("%s: downloading %s", name, address)
                    _complete(part, address, name)
                    if sha256 and file_sha256(part) != sha256:
                        part.unlink()
                        raise ValueError(f"the SHA256 of what came is not {sha256}")
                    part.replace(path)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {name}. Get {url} yourself and save it as {path}, set "
                f"data_dir to a folder that holds it, or try again. The cause: {error}"
            ) from None
        return path
