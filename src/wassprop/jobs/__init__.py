"""Each job from end to end, with its result and its files."""
