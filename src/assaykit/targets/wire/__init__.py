"""Each provider protocol: how a request is written and a reply is read. No I/O."""
