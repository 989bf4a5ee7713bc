"""Plain signal processing that any package may use."""
