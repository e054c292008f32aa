"""What every answer learns with: masks, small networks and their training, distributions, calibration and scores."""
