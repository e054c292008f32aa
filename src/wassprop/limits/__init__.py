"""An account's percentiles: a learned blend of what it and others pay."""
