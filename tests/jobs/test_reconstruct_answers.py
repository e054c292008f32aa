"""Bounds, percentiles, blending, deviation and validation, held against a bank's hidden truth."""

import numpy as np
import pandas as pd
import pytest

import wassprop
from tests.jobs.bank import (
    BANK,
    LARGE,
    assert_sound,
    by_account,
    fitted,
    make_bank,
    plain_classes,
    plain_cuts,
    plain_profile,
    plain_w2,
    reloaded,
    visible,
)

KINDS = ["blank", "short", "new"]


@pytest.fixture(scope="module")
def judged():
    """The large bank's answers, with each account's real error and the payments that were not shown."""
    table, cuts = by_account(fitted("LARGE", segment="trade")), plain_cuts(LARGE.transactions.amount.to_numpy())
    truth = visible(LARGE.truth)
    table["error"] = [plain_w2(table.profile[a], plain_profile(plain_classes(truth[a], cuts))) for a in table.index]
    order = LARGE.truth.groupby("account").time.rank(method="first")
    later = LARGE.truth[order > table.n_amounts[LARGE.truth.account].to_numpy()]
    return table.assign(kind=LARGE.kind, later=pd.Series(visible(later)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_error_bound_holds_about_as_often_as_it_says(judged, kind):
    hidden = judged[judged.kind == kind]
    assert 0.84 < (hidden.error <= hidden.error_bound).mean() < 0.96
    assert hidden.reliable.mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "low", "high"), [("p50", 0.45, 0.55), ("p95", 0.035, 0.065), ("p99", 0.004, 0.018)])
def test_percentiles_are_exceeded_about_as_often_as_they_say(judged, kind, name, low, high):
    hidden = judged[judged.kind == kind]
    assert (
        low < np.mean([np.mean(later > limit) for later, limit in zip(hidden.later, hidden[name], strict=True)]) < high
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", [50, 95])
def test_a_percentiles_interval_holds_about_as_often_as_it_says(judged, kind, level):
    hidden = judged[judged.kind == kind]
    real = hidden.later.map(lambda later: np.percentile(later, level, method="inverted_cdf"))
    assert 0.83 < real.between(hidden[f"p{level}_low"], hidden[f"p{level}_high"]).mean() < 0.97


def test_wider_bounds_go_with_larger_errors(judged):
    errors = judged[judged.kind == "short"].sort_values("error_bound").error.to_numpy()
    narrowest, _, widest = np.array_split(errors, 3)
    assert widest.mean() > 1.2 * narrowest.mean()


@pytest.mark.parametrize("kind", KINDS)
def test_the_reported_error_is_the_real_one(judged, kind):
    score = fitted("LARGE", segment="trade").validation.kinds[kind]
    assert score.found
    assert score.overall.error == pytest.approx(judged.error[judged.kind == kind].mean(), abs=2 * score.error_margin)
    assert [candidate.label for candidate in score.candidates if candidate.chosen] == [score.graph]
    assert score.candidates[0].label == "none"


@pytest.mark.parametrize("kind", KINDS)
def test_segments_and_activity_break_the_same_error_down(kind):
    score = fitted("LARGE", segment="trade").validation.kinds[kind]
    assert {part.label for part in score.by_segment} == set(LARGE.accounts.trade)
    assert not score.weighted
    for parts in filter(None, (score.by_segment, score.by_activity)):
        sizes = [part.accounts for part in parts]
        assert sum(sizes) == score.overall.accounts
        assert np.average([part.error for part in parts], weights=sizes) == pytest.approx(score.overall.error)


def test_a_segment_changes_no_answer():
    assert fitted(segment="channel", graph="knn").table.equals(fitted(graph="knn").table)


def test_a_higher_confidence_widens_every_bound():
    usual, surer = by_account(fitted(graph="none")), by_account(fitted(graph="none", confidence=0.97))
    hidden = usual.source != "observed"
    assert (surer.error_bound > usual.error_bound)[hidden].all()
    assert (surer.p95_high >= usual.p95_high)[hidden].all()


def test_own_amounts_count_for_more_as_they_grow_without_a_jump(tmp_path):
    history = LARGE.truth[LARGE.truth.account == LARGE.accounts.query("trade == 'baker'").account.iloc[0]].head(20)
    rows = pd.concat(
        history.assign(
            account=f"b{count:02}", amount=np.where(np.arange(20) < count, 900.0, np.nan), counterparty="shop 1"
        )
        for count in range(21)
    )
    result = reloaded(fitted("LARGE", segment="trade"), tmp_path).predict(rows)
    table = by_account(result)
    assert list(table.source) == ["reconstructed", *["blended"] * 19, "observed"]
    weights = [result.explain(name).derivation.own_weight for name in table.index]
    assert (weights[0], weights[-1]) == (0, 1)
    assert (np.diff(weights) > 0).all()
    assert weights[19] > 0.9
    distances = np.array([plain_w2(profile, 4) for profile in table.profile])
    assert distances[0] > distances[2] > distances[8] > distances[19]
    assert distances[19] < 0.1 * distances[0]
    assert table.p95.iloc[20] == pytest.approx(table.p95.iloc[19], rel=0.1)


def test_an_observed_tail_leans_on_the_peers():
    table = by_account(fitted()).query("source == 'observed'")
    assert (table.p99 > BANK.transactions.groupby("account").amount.max()[table.index]).mean() > 0.3


def test_deviation_finds_scaled_accounts_and_their_direction():
    higher, lower = BANK.of_kind("complete")[:2], BANK.of_kind("complete")[2:4]
    rows = BANK.transactions
    factor = np.select([rows.account.isin(higher), rows.account.isin(lower)], [20, 1 / 20], 1)
    result = wassprop.reconstruct(rows.assign(amount=rows.amount * factor), accounts=BANK.accounts)
    table = by_account(result)
    assert set(table.deviation.nlargest(6).index) >= {*higher, *lower}
    assert list(table.deviation_direction[higher + lower]) == ["higher", "higher", "lower", "lower"]
    assert table.deviation[higher + lower].median() == pytest.approx(np.log(20), abs=1.2)
    assert result.record()["deviations"][0]["account"] == table.deviation.idxmax()


def test_only_observed_accounts_have_a_deviation_and_its_rank_is_its_percentile():
    table = by_account(fitted())
    for name in ("deviation", "deviation_direction", "deviation_rank"):
        assert (table[name].notna() == (table.source == "observed")).all()
    np.testing.assert_allclose(table.deviation_rank, 100 * table.deviation.rank(method="max", pct=True))


@pytest.fixture(scope="module")
def without_signal():
    bank = make_bank(500, seed=6, signal=0)
    return wassprop.reconstruct(bank.transactions, accounts=bank.accounts).validation


@pytest.mark.parametrize("kind", ["blank", "new"])
def test_where_amounts_depend_on_nothing_no_graph_is_taken(without_signal, kind):
    score = without_signal.kinds[kind]
    assert (score.graph, score.found) == ("none", False)
    assert score.overall.error == score.overall.baseline_error


def test_where_amounts_depend_on_nothing_no_feature_is_credited(without_signal):
    assert not any(without_signal.signal.values())


def test_the_features_that_carry_the_signal_are_named():
    signal = fitted("LARGE", segment="trade").validation.signal
    assert max(signal, key=signal.get) in ("what others pay its counterparties", "attributes")
    # Dates are random here, so timing can only echo the number of rows, through the number of days.
    assert signal["timing"] < signal["activity and repeats"] < 0.2 < 0.8 < signal["attributes"]


def test_a_hidden_group_unlike_the_observed_is_not_reliable():
    bank = make_bank(400, seed=5)
    group = make_bank(40, seed=6, kinds=(0, 1, 0, 0), prefix="z")
    strange = group.transactions.assign(channel="crypto", counterparty="exchange " + group.transactions.counterparty)
    result = wassprop.reconstruct(
        pd.concat([bank.transactions, strange]),
        accounts=pd.concat([bank.accounts, group.accounts.assign(trade="miner")]),
    )
    assert_sound(result)
    table = by_account(result)
    assert (table.reason[group.kind.index] == "unlike any observed account").mean() > 0.9
    assert table.reliable[bank.of_kind("blank")].mean() > 0.85
    assert result.validation.kinds["blank"].weighted


def test_rows_after_as_of_change_nothing():
    rows = BANK.transactions
    late = rows.time > "2024-03-15"
    changed = rows[late].assign(amount=1e7, counterparty="a0001", channel="crypto", terminal="east")
    without, with_changed = (
        wassprop.reconstruct(pd.concat(parts), accounts=BANK.accounts, context="terminal", as_of="2024-03-15")
        for parts in ([rows[~late]], [rows[~late], changed, changed.assign(account="latecomer")])
    )
    assert by_account(with_changed).n_transactions.sum() == (~late).sum() < len(rows)
    assert with_changed.table.equals(without.table)
    assert with_changed.validation == without.validation
    assert with_changed.record()["cuts"] == without.record()["cuts"]
