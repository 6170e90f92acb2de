from contextlib import closing

import pytest

from layered.messages import speak
from tests.support.cluster import Cluster, Temporal
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.server import Server
from tests.support.terminal import Terminal


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    """For the tests that call the store in this process."""
    monkeypatch.setenv("LAYERED_STATE_HOME", str(tmp_path / "home/.local/state/layered"))
    for name in "LAYERED_ROLE", "LAYERED_WORKSPACE", "LAYERED_DEPTH":
        monkeypatch.delenv(name, raising=False)
    speak("en")


@pytest.fixture
def bare(tmp_path):
    """A git repository with no workspace."""
    project = Project(tmp_path, may_fork=True)
    yield project
    project.close()


@pytest.fixture
def project(bare):
    bare("init", "--lang", "en")
    bare.configure()
    return bare


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def terminal(project):
    opened = Terminal(project)
    yield opened
    opened.close()


@pytest.fixture
def server(project):
    """Not started yet, since settings are read at the start."""
    return Server(project)


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    with closing(Temporal(tmp_path_factory.mktemp("temporal"))) as started:
        yield started


@pytest.fixture
def cluster(project, temporal):
    temporal.revive()
    with closing(Cluster(project, temporal)) as started:
        yield started
