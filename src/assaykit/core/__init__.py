"""Data types, protocols and errors. No I/O."""
