import pytest
from cli_support import Cli


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs vkfuse in an empty working folder, with a cache of its own and the validation layer on."""
    monkeypatch.chdir(tmp_path)
    return Cli(tmp_path)
