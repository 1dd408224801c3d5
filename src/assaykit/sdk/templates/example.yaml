name: example
description: A first scenario. Replace its cases with your own.

variables:
  country: France

cases:
  - id: capital
    prompt: What is the capital of {{country}}?
    expected:
      type: contains
      values: [Paris]

  - id: greeting
    prompt: Say hello in one short sentence.
    expected:
      - type: regex
        pattern: '\b(hello|hi|hey)\b'
        flags: i
      - type: inline
        expression: words.length <= 40
