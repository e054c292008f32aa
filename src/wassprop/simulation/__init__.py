"""A simulated bank whose every amount is known."""
