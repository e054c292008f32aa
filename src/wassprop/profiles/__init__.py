"""An account's profile: its features, its peers, their blend, and how far to trust it."""
