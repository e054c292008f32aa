"""The forecast of one payment: a mixture of comparable payments."""
