"""Workflows on any model."""
