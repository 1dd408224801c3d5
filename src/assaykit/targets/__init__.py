"""Targets, and the retries, limits and prices that wrap them."""
