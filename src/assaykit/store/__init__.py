"""Keeps runs and trials."""
