"""The forecast of an account's total and count for a day, week or month."""
