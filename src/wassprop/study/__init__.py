"""Studies: hide accounts whose profiles are known, reconstruct them, and compare the methods."""
