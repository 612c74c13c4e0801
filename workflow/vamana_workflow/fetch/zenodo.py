"""The files of a Zenodo record."""

from urllib.parse import quote

import requests
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from vamana_workflow.fetch.transfer import FetchError, Remote, Services

__all__ = ["record_files"]


class _File(BaseModel):
    """Zenodo has answered in two spellings, and with and without the checksum's algorithm."""

    name: str = Field(validation_alias=AliasChoices("key", "filename"))
    size: int = Field(validation_alias=AliasChoices("size", "filesize"), ge=0)
    checksum: str = Field(pattern=r"^(md5:)?[0-9a-f]{32}$")


class _Record(BaseModel):
    files: list[_File]


def record_files(services: Services, record: int) -> list[Remote]:
    """Each file's name, address, size and MD5 sum."""
    host = services.address("zenodo.org")
    url = f"{host}/api/records/{record}"
    try:
        with services.open(url) as reply:
            files = _Record.model_validate_json(reply.content).files
    except (ValidationError, requests.RequestException) as error:
        raise FetchError(f"{url} sent no whole list of files. Try again later.") from error
    return [
        Remote(
            file.name,
            f"{host}/records/{record}/files/{quote(file.name)}?download=1",
            file.size,
            f"md5:{file.checksum.removeprefix('md5:')}",
        )
        for file in files
    ]
