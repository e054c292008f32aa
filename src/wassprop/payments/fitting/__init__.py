"""Train and measure the forecast of single payments."""
