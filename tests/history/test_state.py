import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wassprop
from tests.history.rows import START, purchases
from wassprop.history import market_sample, retention
from wassprop.history.layout import Layout
from wassprop.history.state import State
from wassprop.jobs.predict import SavedModel
from wassprop.learning.scores import pinball
from wassprop.model.file.stored import Stored
from wassprop.model.reconstruction import relearn
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading


@pytest.fixture
def low_limits(monkeypatch):
    for name, limit in {"RECENT_ROWS": 12, "ROWS_PER_COUNTERPARTY": 2, "COUNTERPARTY_ROWS": 20}.items():
        monkeypatch.setattr(retention, name, limit)
    monkeypatch.setattr(market_sample, "MARKET_ROWS", 600)


def awkward(seed, n=3000):
    """Busy and quiet accounts in two currencies, with equal rows, shared times, and gaps in every other column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "account": np.char.add("a", rng.geometric(0.08, n).astype(str)),
            "currency": rng.choice(["EUR", "JPY"], n, p=[0.8, 0.2]),
            "counterparty": np.char.add("shop ", rng.geometric(0.15, n).astype(str)),
            "channel": rng.choice(["card", "wire"], n),
            "time": START + pd.to_timedelta(12 * rng.integers(60, size=n), "h"),
            "amount": np.where(rng.random(n) < 0.3, 9.99, rng.lognormal(3, 1, n).round(2) + 1),
        }
    )
    for name in ("counterparty", "channel", "time", "amount"):
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame


def built(*frames, accounts=None, state=None, **options):
    for frame in frames:
        with open_ledger(frame, accounts, Reading(**options)) as ledger:
            state = (state or State.empty(Layout.of(ledger, ()))).added(ledger)
    return state


def assert_same(found, expected):
    for name, table in expected.whole().tables.items():
        pd.testing.assert_frame_equal(found.whole().tables[name].to_pandas(), table.to_pandas(), check_exact=True)
    assert found.market.sample.to_pylist() == expected.market.sample.to_pylist()


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize(("steps", "order"), [(2, "random"), (5, "random"), (4, "time"), (3, "account")])
def test_rows_added_in_steps_give_the_state_of_all_at_once(steps, order):
    frame = awkward(steps)
    ordered = frame if order == "random" else frame.sort_values(order)
    whole = built(frame)
    assert len(whole.whole().kept) < 0.7 * len(frame)
    assert len(whole.market.sample) < 700
    assert_same(built(*(ordered.iloc[rows] for rows in np.array_split(np.arange(len(frame)), steps))), whole)


def test_a_state_is_the_same_on_any_engine(engine, tmp_path):
    frame = awkward(0, 600)
    frame[:300].to_parquet(first := tmp_path / "first.parquet", coerce_timestamps="us")
    frame[300:].to_parquet(second := tmp_path / "second.parquet", coerce_timestamps="us")
    assert_same(built(first, second, engine=engine), built(frame))


@pytest.mark.usefixtures("low_limits")
@pytest.mark.parametrize("key", ["counterparty", "day"])
def test_counts_sums_and_extremes_are_those_of_all_payments(key):
    frame, keys = awkward(0), ["account", "currency", key]
    history = built(frame[:1000], frame[1000:]).whole()
    assert len(history.dropped)
    groups = frame.assign(day=frame.time.dt.date).astype({key: str}).fillna({key: ""}).replace("NaT", "").groupby(keys)
    expected = groups.amount.agg(payments="size", amounts="count", total="sum", least="min", greatest="max")
    found = history.exact(key)
    found = found.set_column(found.schema.get_field_index(key), key, found[key].cast(pa.string()).fill_null(""))
    found = found.to_pandas().astype({"total": float}).set_index(keys).sort_index()
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-12)


def test_an_account_keeps_its_attributes_until_it_is_listed_again():
    frame = purchases(3, 4)
    first = built(frame[:6], accounts=pd.DataFrame({"account": ["card 000", "card 001"], "staff": [1, 2]}))
    later = pd.DataFrame({"account": ["card 001", "card 009"], "staff": [5, 7]})
    attributes = built(frame[9:], state=built(frame[6:9], accounts=later, state=first)).whole().attributes
    assert attributes["account"].to_pylist() == ["card 000", "card 001", "card 009"]
    assert attributes["attribute_0"].to_pylist() == [1, 5, 7]


@pytest.mark.usefixtures("low_limits")
def test_a_saved_state_is_that_of_its_rows_and_takes_further_ones(tmp_path):
    frame = awkward(1)
    wassprop.reconstruct(frame[:2000]).save(tmp_path)
    state = wassprop.load(tmp_path / "model.wassprop").stored.state
    assert_same(state, built(frame[:2000]))
    assert_same(built(frame[2000:], state=state), built(frame))


@pytest.mark.parametrize("recent_rows", [1000, 20], ids=["all kept", "some dropped"])
def test_weights_learned_from_a_saved_state_alone_forecast_as_well(recent_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "RECENT_ROWS", recent_rows)
    monkeypatch.setattr(retention, "COUNTERPARTY_ROWS", 2 * recent_rows)
    frame = purchases(80, 60)
    past, later = frame[frame.time < "2024-11-01"], frame[frame.time >= "2024-11-01"]
    accounts = pd.DataFrame({"account": frame.account.unique(), "staff": np.arange(80) % 7})
    wassprop.reconstruct(past, accounts=accounts, period="month").save(tmp_path)
    saved = wassprop.load(tmp_path / "model.wassprop")
    stored = saved.stored
    assert bool(len(stored.state.tables["dropped"])) == (recent_rows == 20)
    model = relearn(stored.state, stored.model.settings)[0]
    assert model.layout == stored.model.layout

    def figures(fitted):
        prediction = fitted.predict(later)
        payments, totals = pd.DataFrame(prediction.payments), pd.DataFrame(prediction.totals)
        excess = np.log(payments[["amount"]].to_numpy() / payments[["p50", "p95"]].to_numpy())
        return pinball(excess, np.array([0.5, 0.95])).mean(), totals.expected_total.mean()

    loss, total = figures(saved)
    new_loss, new_total = figures(SavedModel(Stored(model, stored.state, stored.answers, stored.reading)))
    assert new_loss < 1.05 * loss
    assert new_total == pytest.approx(total, rel=0.1)


def fitted_with_ids_and_attributes():
    frame = purchases(40, 30).rename_axis("reference").reset_index()
    accounts = pd.DataFrame({"account": frame.account.unique(), "salary": np.arange(40) + 0.5, "sector": "retail"})
    return frame, wassprop.reconstruct(frame, accounts=accounts, id="reference")


def test_a_predictions_file_has_no_ids_or_numeric_attributes(tmp_path):
    frame, result = fitted_with_ids_and_attributes()
    result.save(tmp_path / "fit")
    model = wassprop.load(tmp_path / "fit/model.wassprop")
    model.predict(frame.tail(50)).save(tmp_path / "later")
    whole = model.stored.state.whole()
    passed_on = wassprop.load(tmp_path / "later/explanations.wassprop").stored.state.whole()
    assert whole.kept["id"].null_count == whole.attributes["attribute_0"].null_count == 0
    assert set(passed_on.kept["id"].to_pylist()) == set(passed_on.attributes["attribute_0"].to_pylist()) == {None}


def test_added_rows_may_lack_the_id_and_an_attribute(tmp_path):
    frame, result = fitted_with_ids_and_attributes()
    result.save(tmp_path)
    stored = wassprop.load(tmp_path / "model.wassprop").stored
    later, listed = (
        frame.drop(columns="reference").tail(5),
        pd.DataFrame({"account": ["card 039"], "sector": "farming"}),
    )
    with open_ledger(later, listed, Reading()) as ledger:
        after = stored.state.added(stored.model.layout.align(ledger, stored.model.scale.currencies)).whole()
    assert (len(after.kept), after.kept["id"].null_count) == (len(frame) + 5, 5)
    assert (len(after.attributes), after.attributes["attribute_0"].null_count) == (40, 1)
