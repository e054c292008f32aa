"""Every account's distribution of payment sizes, by Wasserstein propagation."""
