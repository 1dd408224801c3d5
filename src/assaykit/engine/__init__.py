"""Runs the trials of a plan and records them. It never prints."""
