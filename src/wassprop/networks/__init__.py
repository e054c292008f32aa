"""Small neural networks as plain arrays, and the one loop that trains them all."""
