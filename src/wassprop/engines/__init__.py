"""The ledger, its blocks, and the two engines that hold it: DuckDB and Spark."""
