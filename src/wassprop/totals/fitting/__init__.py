"""Train and measure the forecast of totals."""
