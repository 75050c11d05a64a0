"""One cluster of real worker processes, on loopback."""

import pytest

from kinrule.distributed import connect


@pytest.fixture(scope="module", autouse=True)
def client():
    with connect("local", workers=2, memory_limit="2GB") as connected:
        yield connected
