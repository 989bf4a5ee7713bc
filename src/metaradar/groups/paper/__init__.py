"""Weighted mean shift with an SVM, as published, and its rivals."""
