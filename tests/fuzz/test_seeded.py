"""A few seeded rounds of each fuzz target. `make fuzz` runs them long."""

import pytest
from parsers import FUZZERS


@pytest.mark.parametrize("name", FUZZERS)
def test_changed_samples_keep_each_parsers_promises(name):
    for text in FUZZERS[name].mutants(1000):
        FUZZERS[name].check(text)
