"""Recordings and libraries as users save them."""
