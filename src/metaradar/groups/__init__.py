"""Recognition of vehicles that share one beam."""
