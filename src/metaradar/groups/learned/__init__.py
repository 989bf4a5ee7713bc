"""The default recogniser."""
