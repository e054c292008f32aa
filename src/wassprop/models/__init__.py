"""The estimator, the learned graph, selection, calibration and storage."""
