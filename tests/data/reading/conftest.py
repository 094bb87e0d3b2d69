import pytest

from tamcli.data.reading.load import load
from tamcli.data.schema import Schema
from tamcli.errors import DataError


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Load text or bytes as a file, or any other source as it is, with the time `t` and the target `y`."""

    def read(source, optional=(), **keys):
        if isinstance(source, str | bytes):
            path = tmp_path / "data.csv"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        return load(source, Schema(**{"time": "t", "target": "y", **keys}), optional=optional, note=notes.append)

    return read


@pytest.fixture
def refusal(read):
    """The one problem that a source has."""

    def refusal(source, **keys):
        with pytest.raises(DataError) as caught:
            read(source, **keys)
        (problem,) = caught.value.problems
        return problem

    return refusal
