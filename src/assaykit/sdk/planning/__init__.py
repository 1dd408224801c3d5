"""Resolves files, config and options into a plan. Whatever can fail before a call fails here."""
