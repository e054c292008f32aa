"""From files and frames to a ledger of clean rows: the only place that knows an engine."""
