name: quickstart
description: A few questions for a very small model that runs on this machine, with no API key.

model: local:HuggingFaceTB/SmolLM2-135M-Instruct
temperature: 0
maxTokens: 60

cases:
  - id: capital
    prompt: What is the capital of {{country}}?
    variables: {country: France}
    expected:
      type: contains
      values: [Paris]

  - id: planet
    prompt: Which is the largest planet in the solar system?
    expected:
      - type: regex
        pattern: '\bJupiter\b'
      - type: not_contains
        values: [as an AI]

  - id: remembers
    prompt:
      - {role: user, content: My name is Ada.}
      - {role: assistant, content: Nice to meet you.}
      - {role: user, content: What is my name?}
    expected:
      type: contains
      values: [Ada]

  - id: brief
    prompt: What colour is grass? Answer in one sentence.
    expected:
      type: inline
      expression: response.toLowerCase().includes("green") && words.length <= 30

  - id: arithmetic
    prompt: What is 17 times 23? Reply with just the number.
    expected:
      type: exact
      value: 391
