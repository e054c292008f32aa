"""Forecasts of money: the distribution of a payment, as a mixture of comparable ones."""
