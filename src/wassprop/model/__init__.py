"""The fitted model: its settings, its tables of answers, and explanations."""
