import pytest

from tests.support.server import Server


@pytest.fixture
def server(project):
    """Not started yet, since settings are read at the start."""
    return Server(project)
