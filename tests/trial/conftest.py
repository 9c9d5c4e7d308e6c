import os

import pytest

from fixtures.runnable import registry


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """The user's registries are a folder for pip, and none for npm and NuGet."""
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_CONFIG_"))]:
        monkeypatch.delenv(name)
    folder = registry(tmp_path / "registry")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    monkeypatch.setenv("NPM_CONFIG_OFFLINE", "true")
    (tmp_path / "nuget.config").write_text("<configuration><packageSources><clear /></packageSources></configuration>")
    monkeypatch.chdir(tmp_path)
    return folder
