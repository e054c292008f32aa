import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from wassprop.history.codes import GAP, Index, commonest, numbered, scramble, stems, text_codes, uniform

TEXTS = st.lists(st.none() | st.text(max_size=20) | st.sampled_from(["a", "a\0", "Zürich", "東京"]), max_size=20)
CODES = st.integers(0, 2**63 - 1) | st.integers(0, 9) | st.integers(2**63 - 3, 2**63 - 1)


def plain_scramble(*numbers):
    mixed, golden = 0, 0x9E3779B97F4A7C15
    for number in numbers:
        mixed = (mixed + number + golden) * golden % 2**64
        mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9 % 2**64
        mixed ^= mixed >> 29
    return mixed >> 1


def plain_code(text):
    content = (text or "").encode()
    words = (plain_scramble(at, int.from_bytes(content[at : at + 8], "little")) for at in range(0, len(content), 8))
    return plain_scramble(sum(words), len(content)) if content else GAP


def forms(texts, cut):
    """The same column, in each way in which Arrow may hold it."""
    plain, padded = pa.array(texts, pa.string()), pa.array(["before", *texts, None, "after"], pa.string())
    yield from (plain, plain.cast(pa.large_string()), plain.dictionary_encode(), padded[1:-2])
    yield from (padded.dictionary_encode()[1:-2], plain.dictionary_encode(null_encoding="encode"))
    yield pa.chunked_array([plain[:cut], plain[:0], plain[cut:]])
    yield pa.chunked_array([plain[:cut].dictionary_encode(), plain[cut:].dictionary_encode()])


@settings(max_examples=30)
@given(TEXTS, st.integers(0, 20))
def test_a_code_and_a_stem_depend_on_the_text_alone(texts, cut):
    alone = [stems(pa.array([text], pa.string()))[0] for text in texts]
    for column in forms(texts, min(cut, len(texts))):
        assert text_codes(column).tolist() == list(map(plain_code, texts))
        assert stems(column).tolist() == alone


def test_codes_are_those_that_saved_models_hold():
    texts = pa.array([None, "", "a", "12345678", "123456789", "Zürich 東京"])
    assert text_codes(texts).tolist() == [
        0,
        0,
        1682498236292682032,
        6630049058041848753,
        1023416514852737402,
        152740307241390410,
    ]
    assert stems(texts).tolist() == [
        0,
        0,
        36028797018963968,
        633446986921541632,
        633446986922360832,
        941131688568911396,
    ]
    assert scramble(np.array([0, -1]), 7).tolist() == [7984502679250664192, 6798899131811231454]


def test_similar_texts_have_different_codes():
    texts = [f"{first:08}{second:08}" for first in range(300) for second in range(300)]
    texts += ["\0" * length for length in range(20)]
    assert len(set(text_codes(pa.array(texts)))) == len(texts)


@given(st.lists(st.text("abcXYZ", max_size=14)))
def test_stems_ascend_with_the_first_letters_in_any_case(texts):
    starts = [text.lower()[:12] for text in texts]
    ranks = np.unique(stems(pa.array(texts, pa.string())), return_inverse=True)[1]
    assert ranks.tolist() == [sorted(set(starts)).index(start) for start in starts]


@given(st.lists(CODES, unique=True), st.lists(CODES))
def test_an_index_finds_what_a_dictionary_does(codes, others):
    positions, asked = {code: at for at, code in enumerate(codes)}, others + codes
    found = Index(np.array(codes, dtype=np.int64)).find(np.array(asked, dtype=np.int64))
    assert found.tolist() == [positions.get(code, -1) for code in asked]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3))))
def test_combinations_are_numbered_as_they_first_come(pairs):
    columns, distinct = np.array(pairs, dtype=np.int64).reshape(-1, 2).T, list(dict.fromkeys(pairs))
    assert numbered(*columns).tolist() == list(map(distinct.index, pairs))


def test_the_commonest_codes_come_first_and_rare_ones_not_at_all():
    codes = np.repeat([5, 6, 7, 8], [3, 9, 1, 4])
    assert commonest(codes, least=3).codes.tolist() == [6, 8, 5]
    assert commonest(codes, least=3, most=1).codes.tolist() == [6]


def test_draws_from_consecutive_numbers_are_even_and_unrelated():
    first, second = (uniform(np.arange(50_000), salt) for salt in (1, 2))
    np.testing.assert_allclose(np.sort(first), np.linspace(0, 1, len(first)), atol=0.01)
    assert abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.02
