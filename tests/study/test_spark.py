import pytest

import wassprop
from tests.spark_session import spark  # noqa: F401
from tests.study.payments import QUICK

pytestmark = pytest.mark.spark


@pytest.mark.parametrize("scale", ["class", "log"])
def test_a_study_is_the_same_on_spark(payments, spark, scale):  # noqa: F811
    options = QUICK | {"graph": ["knn", "shared"], "mask": "group:branch", "scale": scale}
    embedded = wassprop.evaluate(payments, **options)
    distributed = wassprop.evaluate(spark.createDataFrame(payments), **options)
    assert distributed.sample.toArrow().to_pydict() == embedded.sample.to_pydict()
    assert distributed.errors.toArrow().to_pydict() == embedded.errors.to_pydict()
