"""Renders stored runs as text and documents."""
