name: recorded
description: Grades a log of replies, with no model and no API key.

cases:
  - id: reply
    dataset: replies.jsonl
    prompt: "{{question}}"
    output: "{{answer}}"
    expected:
      - {type: contains, values: ["{{facts}}"]}
      - {type: inline, expression: words.length < 40}
