"""Write a model of format 3, and what that release answered for the later file of a format 2 model.

It needs the release that wrote the format. These files never change.
"""

import shutil
import tempfile
from pathlib import Path

import wassprop

HERE = Path(__file__).parent
LATER = HERE.parent / "format-2/totals-and-groups"

if __name__ == "__main__":
    bank = wassprop.simulate(130, start="2024-01-01", days=70, currencies=2, busy=0.9, withheld=0.1, new=0.05)
    payments, accounts = bank.transactions.to_pandas(), bank.accounts.to_pandas()
    unknown = accounts["Account"][::10]
    past = payments[(payments["Timestamp"] < "2024-03-04") & ~payments["Account"].isin(unknown)]
    result = wassprop.reconstruct(past, accounts=accounts.drop(unknown.index), period="week", by="channel")
    with tempfile.TemporaryDirectory() as scratch:
        result.save(scratch)
        shutil.copy(Path(scratch) / "model.wassprop", HERE)
    model = wassprop.load(HERE / "model.wassprop")
    prediction = model.predict(LATER / "payments.parquet", accounts=LATER / "accounts.parquet")
    for table in ("profiles", "payments", "totals", "profiles_by"):
        getattr(prediction, table).to_pandas().to_parquet(HERE / f"expected-{table}.parquet")
