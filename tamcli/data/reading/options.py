"""The schema keys that say how a file is spelt."""

from tamcli.settings import Settings


class FileOptions(Settings):
    missing: list[str | float] = []
    time_format: str | None = None
    sheet: str | None = None
