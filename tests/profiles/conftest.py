from tests.ledgers import engine  # noqa: F401
from tests.spark_session import spark  # noqa: F401
