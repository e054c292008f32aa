"""Choose, measure and calibrate the profiles. A saved model answers without any of it."""
