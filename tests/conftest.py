"""Seeded property tests, and the public data sets."""

import pytest
from hypothesis import HealthCheck, settings

from needs import data_folder

settings.register_profile(
    "kinrule", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("kinrule")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    return data_folder()
