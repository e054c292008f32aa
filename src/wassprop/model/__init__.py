"""The weights of every answer together: their fit, their file, and the way from a block to its tables."""
