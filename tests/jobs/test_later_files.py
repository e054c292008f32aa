"""A model reads new files as it read the old."""

from datetime import datetime

import wassprop


def test_a_model_keeps_its_sign_and_falls_back_on_its_decimal_mark_and_date_order(tmp_path):
    rows = "".join(f"K{n % 30};{n % 28 + 1:02}/01/2024;-{n % 97 + 1},50;{'PQ'[n % 2]}\n" for n in range(900))
    (tmp_path / "old.csv").write_text(f"account;date;amount;code\n{rows}gone;13/01/2024;0;P\n")
    wassprop.reconstruct(tmp_path / "old.csv").save(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "1 account has no row left" in page
    assert "code (P: 450, Q: 450)" in page

    (tmp_path / "new.csv").write_text("account;date;amount\nK1;02/03/2024;-1.200\n" + "K1;03/03/2024;7\n" * 4)
    later = wassprop.load(tmp_path / "out" / "model.wassprop").predict(tmp_path / "new.csv")
    (profile,) = later.profiles.to_pylist()
    assert later.record()["reconciliation"]["excluded"] == {"positive amount": 4}
    assert (profile["first_seen"], profile["above_p99"]) == (datetime(2024, 3, 2), 1)
