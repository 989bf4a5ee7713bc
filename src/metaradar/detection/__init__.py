"""Classical and learned detectors behind one interface."""
