import pytest

import wassprop
from tests.study.payments import make_payments


@pytest.fixture(scope="session")
def payments():
    return make_payments()


@pytest.fixture(scope="session")
def leakage_aware(payments):
    return wassprop.evaluate(payments, protocol="leakage-aware", sample_size=80, replications=3)


@pytest.fixture(scope="session")
def cosine(payments):
    return wassprop.evaluate(payments, protocol="cosine", sample_size=60, replications=2, rate=[0.1, 0.3])
