"""What `llm` and `agents` share: Python callers' names for requests, replies and faults."""
