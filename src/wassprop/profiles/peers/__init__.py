"""Weights from accounts to observed accounts, and what an account borrows with them."""
