import pyarrow as pa

from wassprop.history.codes import Index, text_codes


def test_a_few_keys_are_found_where_a_dictionary_finds_them():
    keys = pa.array([f"{prefix}{number}" for prefix in ("a", "Z", "é", "中", "😀") for number in range(4000)]).sort()
    places = {key: place for place, key in enumerate(keys.to_pylist())}
    index = Index(text_codes(keys))
    for wanted in (["é17", "", "a0", "😀999", "😀zz", "中3999", "b"], []):
        codes = text_codes(pa.chunked_array([wanted], pa.string()))
        assert index.find(codes).tolist() == [places.get(key, -1) for key in wanted]
