from contextlib import closing

import pytest

from tests.support.cluster import Cluster


@pytest.fixture
def cluster(project):
    with closing(Cluster(project)) as started:
        yield started
