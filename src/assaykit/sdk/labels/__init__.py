"""People's labels for judged verdicts, and how the judges fare against them."""
