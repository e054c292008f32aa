"""Profiles as histograms and quantile functions on an ordered support, and the distances between them."""
