import numpy as np
import pyarrow as pa
import pytest

from tests.payments.cards import no_attributes
from tests.period_rows import DAY, START, block_rows, forecast_of, poisson_payments, through
from wassprop.errors import WasspropError
from wassprop.history.codes import text_codes
from wassprop.history.periods import Period
from wassprop.learning.layers import Layers
from wassprop.learning.loss import mixture_loss
from wassprop.totals.fitting.fit import fit_totals
from wassprop.totals.inputs import BUMPS, TotalInputs
from wassprop.totals.model import no_summaries
from wassprop.totals.network import OUTPUTS, TotalPass

RATES = np.linspace(0.2, 1, 150)
ACCOUNT, TIME, AMOUNT, MEANS = poisson_payments(RATES, 365)
YEAR = through("2021-12-31")


def fit(rows, period="month", attributes=None, **options):
    medians = rows.table.to_pandas().groupby("currency", observed=True)["amount"].median().to_dict()
    attributes = no_attributes(rows) if attributes is None else attributes
    return fit_totals(rows, Period(period), medians, attributes, np.random.default_rng(0), **options)


def some(kept):
    return block_rows(ACCOUNT[kept], TIME[kept], AMOUNT[kept])


def bias(forecast, days):
    """The typical expected total over the true one."""
    return np.median(forecast.means()[0][: len(RATES)] / (RATES * MEANS * days))


@pytest.fixture(scope="module")
def fitted():
    rows = some(slice(None))
    return rows, *fit(rows, span=YEAR)


def test_forecasts_hold_against_the_process_that_made_the_data(fitted):
    rows, model, score = fitted
    forecast, rng = forecast_of(model, rows), np.random.default_rng(1)
    counts = rng.poisson(31 * RATES, (40, len(RATES)))
    totals = MEANS * np.vectorize(lambda count: rng.lognormal(-0.125, 0.5, count).sum())(counts)
    assert bias(forecast, 31) == pytest.approx(1, abs=0.08)
    assert (totals > forecast.total_quantiles([0.95])[:, 0]).mean() == pytest.approx(0.05, abs=0.03)
    assert np.median(forecast.count_quantiles([0.5])[:, 0] / (31 * RATES)) == pytest.approx(1, abs=0.08)
    assert forecast.reliable.all()
    assert score.loss < score.own_loss


def test_a_few_tiny_months_do_not_lift_a_limit_to_many_times_the_record(fitted):
    amounts = [560, 240, 660, 110, 440, 0.8, 0.8]
    rows = block_rows([0] * 7, START + DAY * np.array([10, 20, 130, 180, 280, 310, 340]), amounts)
    assert 500 < forecast_of(fitted[1], rows).total_quantiles([0.99])[0, 0] < 10 * 800


@pytest.mark.parametrize("accounts", [1, 60])
def test_a_purchase_split_into_six_ordinary_payments_is_an_alert(accounts):
    account, time, amount, means = poisson_payments(np.linspace(1, 0.1, accounts), 150)
    rows = block_rows(account, time, amount)
    forecast = forecast_of(fit(rows, "day")[0], rows)
    assert forecast.chance(6 * means, np.full(accounts, 6)).max() < 0.005
    assert forecast.chance(means, np.ones(accounts)).min() > 0.005


@pytest.mark.parametrize(
    "kept",
    [
        np.datetime64("2021-12-06") > TIME,
        np.datetime64("2021-11-01") != TIME.astype("M8[M]"),
        (ACCOUNT % 3 > 0) | (np.datetime64("2021-09-26") < TIME),
    ],
    ids=["the data ends early", "a month is missing", "accounts open late"],
)
def test_a_partial_period_is_not_learned_as_a_quiet_one(kept):
    model, _ = fit(rows := some(kept))
    ratio = forecast_of(model, rows).means()[0] / (RATES * MEANS * 31)
    assert str(Period.MONTH.dates(np.array([model.next_period]))[0]) == "2022-01-01"
    assert np.median(ratio[::3]) == pytest.approx(1, abs=0.1)


def test_as_of_makes_the_last_month_whole():
    rows = some(np.datetime64("2021-03-29") > TIME)
    assert len(fit(rows)[0].activity.whole) == 2
    assert len(fit(rows, span=through("2021-03-31"))[0].activity.whole) == 3


def test_a_period_far_beyond_the_last_payments_is_not_reliable():
    rows = some(np.datetime64("2021-07-01") > TIME)
    for end, reliable in (("2021-07-31", True), ("2022-07-31", False)):
        assert (forecast_of(fit(rows, span=through(end))[0], rows).reliable == reliable).all()


def test_one_payment_long_ago_makes_no_reliable_forecast(fitted):
    assert not forecast_of(fitted[1], block_rows([1], [np.datetime64("2021-02-01")], [5.0])).reliable.any()


def test_too_few_periods_are_refused_or_marked():
    for last in ("2021-01-20", "2021-02-20"):
        with pytest.raises(WasspropError, match="at least 2 whole months"):
            fit(some(np.datetime64(last) > TIME))
    with pytest.raises(WasspropError, match="no row has one"):
        fit(block_rows([1], [np.datetime64("NaT")], [5.0]))
    forecast = forecast_of(fit(rows := some(np.datetime64("2021-03-10") > TIME))[0], rows)
    assert not forecast.reliable.any()
    assert bias(forecast, 30) == pytest.approx(1, abs=0.25)


def test_a_summary_depends_on_its_own_account_and_its_timed_rows_alone(fitted):
    rows, model, _ = fitted
    summaries = model.summaries(rows)
    np.testing.assert_array_equal(model.summaries(some(np.flatnonzero(ACCOUNT % 7 == 0)[::-1])), summaries[::7])
    extra = [np.append(*pair) for pair in ((ACCOUNT, [0, 999]), (TIME, [np.datetime64("NaT")] * 2), (AMOUNT, [1e9, 1]))]
    np.testing.assert_array_equal(model.summaries(block_rows(*extra)), np.vstack([summaries, no_summaries(1)]))


def test_batches_give_the_forecasts_of_single_pairs(fitted):
    rows, model, _ = fitted
    accounts, periods = np.arange(4500) % 150, model.next_period + np.arange(4500) // 1500
    of_accounts = model.summaries(rows), no_attributes(rows), model.units.of(rows.currency)
    found = model.read(*of_accounts, accounts, periods, lambda part, _: part.means()[0])
    assert np.concatenate(found)[-150:] == pytest.approx(forecast_of(model, rows, ahead=3).means()[0], rel=1e-3)


def test_new_accounts_and_distant_periods_get_wider_forecasts_that_are_not_reliable(fitted):
    rows, model, _ = fitted
    units = model.units.of(text_codes(pa.array(["", "XXX"])))
    new = model.forecast(no_summaries(2), np.empty((2, 0)), units, np.full(2, model.next_period))
    near, far = forecast_of(model, rows), forecast_of(model, rows, ahead=120)
    widths = [np.nanmedian(np.divide(*f.total_quantiles([0.95, 0.25]).T)) for f in (near, far, new)]
    assert widths[0] < widths[1] < widths[2]
    assert new.total_quantiles([0.5])[0, 0] == pytest.approx(np.median(30 * RATES * MEANS), rel=0.5)
    assert np.isnan(new.means()[0][1])
    assert not far.reliable.any()
    assert not new.reliable.any()


def test_currencies_are_not_pooled(fitted):
    yen = ACCOUNT % 2 == 1
    rows = block_rows(ACCOUNT, TIME, AMOUNT * np.where(yen, 1e4, 1), np.where(yen, "JPY", "EUR"))
    ratio = forecast_of(fit(rows, span=YEAR)[0], rows).means()[0] / (31 * RATES * MEANS)
    assert [np.median(ratio[::2]), np.median(ratio[1::2])] == pytest.approx([1, 1e4], rel=0.1)


def test_one_huge_account_lifts_nobody_else(fitted):
    _, time, amount, _ = poisson_payments([200], 365)
    rows = block_rows(
        np.append(ACCOUNT, np.full(len(time), 999)), np.append(TIME, time), np.append(AMOUNT, 1e7 * amount)
    )
    limits = forecast_of(fit(rows, span=YEAR)[0], rows).total_quantiles([0.99])[:-1]
    assert np.median(limits / forecast_of(fitted[1], fitted[0]).total_quantiles([0.99])) == pytest.approx(1, abs=0.1)


def test_a_blank_account_keeps_its_counts_and_gets_a_total_wide_enough_to_hold():
    rows = block_rows(ACCOUNT, TIME, np.where(ACCOUNT % 3 == 0, np.nan, AMOUNT))
    expected = np.full(len(rows), MEANS.mean())
    forecast = forecast_of(fit(rows, expected=expected, span=YEAR)[0], rows, expected=expected)
    (low, high), usual = forecast.total_quantiles([0.05, 0.95]).T, 31 * RATES * MEANS
    assert np.median((high / low)[::3]) > 2 * np.median((high / low)[1::3])
    assert ((low < usual) & (usual < high))[::3].mean() > 0.85
    assert np.median(forecast.means()[1][::3] / (31 * RATES[::3])) == pytest.approx(1, abs=0.1)


def test_rent_is_expected_on_its_day_of_the_month():
    account, month = (grid.ravel() for grid in np.mgrid[:140, :8])
    time = (np.datetime64("2021-01") + month).astype("M8[D]") + account % 28
    rows = block_rows(account, time, 500.0 + account)
    model, _ = fit(rows, "day", span=through("2021-08-31"))
    median, due = forecast_of(model, rows, ahead=10).total_quantiles([0.5])[:, 0], np.arange(140) % 28 == 9
    assert median[due] == pytest.approx(500 + np.flatnonzero(due), rel=0.2)
    assert not median[~due].any()


def test_a_quiet_august_is_expected_again():
    account, time, amount, _ = poisson_payments(RATES, 365 * 2 + 212)
    kept = (time.astype("M8[M]").astype(int) % 12 != 7) | (np.arange(len(time)) % 3 == 0)
    model, _ = fit(rows := block_rows(account[kept], time[kept], amount[kept]))
    august, september = (forecast_of(model, rows, ahead).means()[1].sum() for ahead in (1, 2))
    assert august / september == pytest.approx(1 / 3, abs=0.15)


def test_attributes_tell_new_accounts_apart():
    rng, large = np.random.default_rng(0), np.arange(2000) % 2
    account = rng.integers(2000, size=20_000)
    rows = block_rows(account, START + DAY * rng.integers(181, size=20_000), rng.lognormal(3 * large[account], 0.5))
    model, _ = fit(rows, attributes=large[np.unique(account), None])
    asked = np.arange(2)[:, None]
    small, big = model.forecast(no_summaries(2), asked, np.zeros(2), np.full(2, model.next_period)).means()[0]
    assert big > 5 * small


def test_the_gradient_agrees_with_finite_differences():
    rng, n = np.random.default_rng(0), 6
    start = Layers.random(1, (3, 5, OUTPUTS), rng, last=0.5)
    layers, gradient = (Layers(*(tuple(a.astype(float) for a in part) for part in vars(start).values())) for _ in "ab")
    inputs = TotalInputs(rng.normal(size=(n, 3)), rng.normal(size=n), rng.normal(size=(BUMPS, 2, n)), np.ones((2, n)))
    truth = np.where(np.arange(2 * n) % 3, rng.normal(size=2 * n), -40)
    at = truth + np.array([[-0.5], [0.7]])

    def loss():
        forward = TotalPass.of(layers, inputs.columns, inputs)
        return forward, *mixture_loss(forward.components(-40), truth, at, np.ones_like(at))

    forward, before, slopes = loss()
    forward.backward(slopes, gradient)
    for output in range(OUTPUTS):
        layers.biases[-1][0, 0, output] += 1e-6
        assert (loss()[1] - before) / 1e-6 == pytest.approx(gradient.biases[-1][0, 0, output], abs=1e-3)
        layers.biases[-1][0, 0, output] -= 1e-6


def test_weekdays_that_ten_days_hold_twice_are_not_twice_as_busy():
    account, time, amount, _ = poisson_payments(np.full(600, 0.5), 10)
    model, _ = fit(rows := block_rows(account, time, amount), "day")
    week = [forecast_of(model, rows, ahead).means()[1].mean() for ahead in range(1, 8)]
    assert week == pytest.approx([0.5] * 7, rel=0.2)
