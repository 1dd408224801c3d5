"""Checks: each reads a trace and gives a verdict."""
