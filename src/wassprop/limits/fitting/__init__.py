"""Train, calibrate and measure the limits."""
