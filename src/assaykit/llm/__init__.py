"""Calls to any model."""
