"""Compares stored runs and variants, and holds a run to its baselines."""
