"""What is known about each account, given whose amounts are visible."""
