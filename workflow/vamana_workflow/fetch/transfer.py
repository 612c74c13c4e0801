"""Downloads that wait when asked to, resume when broken, and are verified."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tenacity import RetryError, Retrying, retry_if_result, stop_after_attempt, wait_exponential

from vamana_core.errors import InputError

__all__ = ["FetchError", "Remote", "Services", "checksum_of", "download"]

_ATTEMPTS = 6
_BACKOFF = 1.0  # seconds, doubled at each further attempt
_TIMEOUT = (15, 120)  # seconds to connect, and between bytes
_CHUNK = 2**16


class FetchError(RuntimeError):
    """A service failed or sent something unusable. The message says what to do."""


@dataclass(frozen=True)
class Remote:
    """A published file. Its checksum is written like ``md5:0123…``."""

    name: str
    url: str
    size: int
    checksum: str

    def matches(self, path: Path) -> bool:
        """Whether this is a true copy."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        return checksum_of(path, self.checksum.partition(":")[0]) == self.checksum


def checksum_of(path: Path, algorithm: str = "sha256") -> str:
    """A file's digest, after the algorithm's name and a colon."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return f"{algorithm}:{digest.hexdigest()}"


class Services(requests.Session):
    """Connections to the public services, or to a mirror that has a folder for each host."""

    def __init__(self, mirror: str | None) -> None:
        if mirror is not None and not mirror.lower().startswith(("http://", "https://")):
            raise InputError(f"the mirror {mirror!r} is no web address. Start it with https://.")
        super().__init__()
        self._prefix = "https://" if mirror is None else f"{mirror.rstrip('/')}/"
        self.headers["User-Agent"] = f"vamana-dask/{version('vamana-dask')}"
        retry = Retry(
            total=_ATTEMPTS,
            backoff_factor=_BACKOFF,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def address(self, host: str) -> str:
        """Where a host's paths start."""
        return self._prefix + host

    def open(self, url: str, headers: dict[str, str] | None = None) -> requests.Response:
        """A successful reply whose body is still to be read. Honours ``Retry-After``."""
        try:
            reply = self.get(url, headers=headers, stream=True, timeout=_TIMEOUT)
        except requests.RequestException as error:
            raise FetchError(
                f"{url} cannot be reached ({type(error).__name__}). Check the network and any "
                "proxy, and run the command again."
            ) from error
        if not reply.ok:
            reply.close()
            raise FetchError(
                f"{url} answered {reply.status_code} {reply.reason}. Run the command again later."
            )
        return reply


def _extend(services: Services, remote: Remote, part: Path, report: Callable[[int], None]) -> None:
    """Add to a partial file until it is whole or the connection breaks."""
    have = part.stat().st_size
    # Ranges count the bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with services.open(remote.url, headers) as reply:
        resumed = reply.status_code == HTTPStatus.PARTIAL_CONTENT
        with part.open("ab" if resumed else "wb") as file, suppress(requests.RequestException):
            for chunk in reply.iter_content(_CHUNK):
                file.write(chunk)
                report(file.tell())
                if file.tell() > remote.size:
                    break


def _complete(
    services: Services, remote: Remote, part: Path, report: Callable[[int], None]
) -> None:
    part.touch()
    retrying = Retrying(
        retry=retry_if_result(lambda _: part.stat().st_size <= have),
        stop=stop_after_attempt(_ATTEMPTS),
        wait=wait_exponential(_BACKOFF),
    )
    try:
        while (have := part.stat().st_size) < remote.size:
            retrying(_extend, services, remote, part, report)
    except RetryError:
        raise FetchError(
            f"{remote.url} keeps breaking off at {have:,} of {remote.size:,} bytes. "
            "Run the command again later, and it will resume."
        ) from None


def download(
    services: Services, remote: Remote, folder: Path, report: Callable[[int], None]
) -> Path:
    """A verified copy in the folder, under its published name. Reports the bytes that are there."""
    path, part = folder / remote.name, folder / f"{remote.name}.part"
    if remote.matches(path):
        return path
    # The first try may continue from bytes that were damaged here; the second starts clean.
    for _ in range(2):
        _complete(services, remote, part, report)
        if remote.matches(part):
            return part.replace(path)
        part.unlink()
    raise FetchError(
        f"{remote.url} came twice with another checksum than the published {remote.checksum}, "
        "and was discarded. Run the command again later."
    )
