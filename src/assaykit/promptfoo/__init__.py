"""Converts a promptfoo config into a scenario file. It reads files, and runs and fetches nothing."""
