import pytest
from typer.testing import CliRunner

from tamcli.cli.main import app


@pytest.fixture
def tam(tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and checks its exit status. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
