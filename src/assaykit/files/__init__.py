"""Reads the files that users write."""
