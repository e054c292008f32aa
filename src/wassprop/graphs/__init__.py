"""Weighted graphs of accounts: neighbors, affinities, topologies and their measures."""
