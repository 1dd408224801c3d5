"""The one place that wires files, targets, engine and store together."""
