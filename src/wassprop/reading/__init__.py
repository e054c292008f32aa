"""From files and frames to a ledger of clean rows: formats, values, roles and cleaning."""
