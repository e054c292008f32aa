"""Carrying values from observed accounts to hidden ones along a graph."""
