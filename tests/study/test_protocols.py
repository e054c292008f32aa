import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wassprop
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.study.loading import make_protocol, read_settings
from wassprop.study.sampling import stratified


@pytest.mark.parametrize("stated", [{}, {"extends": "cosine"}, {"extends": "leakage-aware", "cuts": "5,50"}])
def test_a_protocol_is_read_back_from_its_record(stated):
    record = make_protocol(stated).record()
    assert make_protocol(json.loads(json.dumps(record))).record() == record


def test_cuts_take_the_place_of_a_number_of_classes_unless_there_are_none():
    assert make_protocol({"classes": 4, "cuts": [5, 50]}).model.n_classes == 3
    assert make_protocol({"classes": 6, "cuts": []}).model.n_classes == 6


def test_a_users_file_changes_only_what_it_states(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "cosine"\nsample_size = "all"\nrates = [0.5, 0.25]\n')
    protocol = make_protocol(read_settings(path))
    assert (protocol.name, protocol.sample_size, protocol.rates) == ("mine", "all", (0.25, 0.5))
    assert (protocol.affinity, protocol.replications) == ("cosine", 20)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"replication": 3}, 'Did you mean "replications"'),
        ({"rates": [20]}, "fraction between 0 and 1"),
        ({"rates": [0.2, 0.2]}, "without repeats"),
        ({"rates": [[0.2]]}, "fraction between 0 and 1"),
        ({"replications": True}, "whole number"),
        ({"ridge": float("nan")}, "positive number"),
        ({"mask": "group:"}, "group:COLUMN"),
        ({"cuts": [5, 2]}, "ascending"),
        ({"methods": ["global-probability"]}, "uses a graph"),
        ({"extends": "../default"}, "leakage-aware"),
        ({"extends": "cosine", "samples": 3}, "would all be the same"),
    ],
)
def test_settings_that_make_no_sense_are_refused(settings, message):
    with pytest.raises(WasspropError, match=message):
        make_protocol(settings)


@pytest.mark.parametrize(("name", "content"), [("a.toml", "rates = ["), ("a.json", "[1]"), ("absent.toml", None)])
def test_an_unreadable_protocol_is_refused(tmp_path, name, content):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(WasspropError, match=name):
        read_settings(tmp_path / name)


@given(st.lists(st.integers(20, 25), min_size=10, max_size=200), st.floats(0, 1))
def test_a_stratified_sample_takes_equal_quotas_from_ranked_strata(counts, share):
    size = max(int(share * len(counts)), 1)
    chosen = stratified(np.array(counts), size, 10, np.random.default_rng(0))
    ranked = sorted(range(len(counts)), key=lambda row: (counts[row], row))
    quotas = [len(set(stratum) & set(chosen)) for stratum in np.array_split(ranked, 10)]
    assert sum(quotas) == len(chosen) == size
    assert max(quotas) - min(quotas) <= 1


def test_too_few_eligible_accounts_are_all_taken_and_the_notes_say_so(payments):
    result = wassprop.evaluate(payments, **QUICK | {"sample_size": 1000})
    eligible = int((np.unique(payments["account"], return_counts=True)[1] >= 20).sum())
    assert len(result.sample) == eligible
    assert any(f"takes all {eligible}" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_amounts": 500}, "Lower --min-amounts"),
        ({"sample_size": 5}, "Raise --sample-size"),
        ({"sample_size": 1000, "short_sample": "refuse"}, "asks for 1,000"),
        ({"samples": 2, "replications": 1000, "rate": list(np.linspace(0.1, 0.9, 200))}, "limit is 200,000,000"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused(payments, options, message):
    with pytest.raises(WasspropError, match=message):
        wassprop.evaluate(payments, **QUICK | options)


def test_a_refusal_names_the_threshold_that_keeps_accounts_out():
    rows = pa.table({"account": ["busy"] * 8 + [f"a{n}" for n in range(40)], "amount": np.arange(1.0, 49)})
    with pytest.raises(WasspropError, match="Lower min_transactions"):
        wassprop.evaluate(rows, min_amounts=1)
