"""What dy2st shows to a reader."""
