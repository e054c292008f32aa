import pyarrow as pa

from tests.jobs.bank import fitted
from wassprop.jobs.result import gathered


def test_answers_that_wait_on_disk_come_back_whole_and_in_order(monkeypatch):
    work = fitted().work
    monkeypatch.setattr("wassprop.jobs.result._BYTES_IN_MEMORY", work.nbytes // 3)
    blocks = (pa.Table.from_batches([batch]) for batch in work.to_batches(30))
    assert gathered(blocks, work.schema).equals(work)
