from dataclasses import MISSING, asdict

import numpy as np
import pytest

from wassprop.errors import WasspropError
from wassprop.options import split
from wassprop.reading.options import Reading
from wassprop.settings import Settings
from wassprop.simulation.settings import BankSettings
from wassprop.study.protocol import Protocol


@pytest.mark.parametrize("record", [Settings, BankSettings, Protocol, Reading])
def test_every_default_is_its_own_normal_form(record):
    for name, each in record.options().items():
        if each.default not in (None, MISSING):
            assert repr(each.rule.check(name, each.default)) == repr(each.default)


@pytest.mark.parametrize("given", ["95, 50,50", [95, 50], ("95", "50"), np.array([50, 95]), {50.0, 95}])
def test_a_list_is_the_same_however_it_is_given(given):
    assert repr(Settings(percentiles=given).percentiles) == "(50.0, 95.0)"


def test_numpys_numbers_are_held_as_pythons_and_none_is_the_default():
    given = Settings(seed=np.int64(3), confidence=np.float32(0.5), graph=np.str_("knn"), scale=None)
    assert repr(given) == repr(Settings(seed=3, confidence=0.5, graph="knn"))
    assert Settings(**asdict(given)) == given


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"min_amounts": 0}, "--min-amounts must be a whole number of at least 1, not 0."),
        ({"seed": True}, "--seed must be a whole number of at least 0, not True."),
        ({"seed": 1.5}, "--seed must be a whole number of at least 0, not 1.5."),
        ({"confidence": "0.9"}, "--confidence must be a fraction between 0 and 1, not '0.9'."),
        ({"scale": ["log"]}, "--scale must be one of class, log, not ['log']."),
        ({"cuts": "1,inf"}, "--cuts must be positive and ascending numbers with commas between them, not '1,inf'."),
    ],
)
def test_a_refusal_names_the_option_the_rule_and_the_value(given, message):
    with pytest.raises(WasspropError) as refusal:
        Settings(**given)
    assert str(refusal.value) == message


def test_keywords_are_sorted_into_their_groups_and_a_misspelled_one_is_refused():
    assert split({"seed": 0, "time": "t", "id": None}, ["seed"], ["time", "id"]) == [{"seed": 0}, {"time": "t"}]
    with pytest.raises(WasspropError, match=r'no option "sead"\.\nDid you mean "seed"'):
        split({"sead": 1}, ["seed"])


def test_reading_options_take_one_value_a_list_or_a_mapping():
    given = Reading(account="id", amount=["Sum", "Total"], missing=-1, where={"year": 2024}, context=["a", "a"])
    assert given == Reading(account=["id"], amount="Sum|Total", missing=["-1"], where="year=2024", context="a")
    assert Reading(as_of=np.datetime64("2024-03-31T18:00", "ns")).cutoff().isoformat() == "2024-03-31T18:00:00"
