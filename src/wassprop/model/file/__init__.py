"""The model file: its archive, the schema of what it holds, and upgrades from earlier formats."""
