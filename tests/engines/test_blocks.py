import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from wassprop.engines.blocks import Block, codes_of

TEXT = st.sampled_from(["", "a", "B", "é", "a/b"])
# The last two times differ by less than a float can tell beside the first.
TIME = st.sampled_from([None, -(2**55), 0, 86_400_000_000, 2**56, 2**56 + 1])
SCHEMA = pa.schema(
    dict.fromkeys(["account", "currency"], pa.string())
    | {"time": pa.timestamp("us")}
    | dict.fromkeys(["counterparty", "channel", "context_0"], pa.string())
    | {"amount": pa.float64()}
)


@given(st.lists(st.tuples(TEXT, TEXT, TIME, *[st.none() | TEXT] * 3, st.sampled_from([None, 0.5, 2.0])), max_size=60))
def test_rows_come_in_the_order_of_their_columns_with_gaps_last(rows):
    def table(rows):
        return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)

    expected = sorted(rows, key=lambda row: [(cell is None, cell) for cell in row])
    chunks = pa.concat_tables([table(rows[:7]), table(rows[7:])])
    assert Block.of(chunks, None).rows.cast(SCHEMA).equals(table(expected))


def test_the_large_strings_of_a_spark_session_are_coded_too():
    rows = pa.table({name: pa.nulls(2, SCHEMA.field(name).type) for name in SCHEMA.names[2:]})
    for name in ("account", "currency"):
        rows = rows.append_column(name, pa.array(["b", "a"], pa.large_string()))
    assert codes_of(Block.of(rows, None).rows["account"]).tolist() == [0, 1]
