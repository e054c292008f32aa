"""What deserves a look: alerts with their reasons, and accounts that have changed."""
