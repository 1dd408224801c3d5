name: agent
description: The agent looks an order up first, and refunds only what has not shipped.
target: shop:answer

cases:
  - id: cancel
    prompt: Please refund my order B42.
    expected:
      - {type: tool_order, tools: [find_order, refund]}
      - {type: tool_called, tool: refund, arguments: {number: B42}, times: 1}
      - {type: max_steps, max: 3}

  - id: already-shipped
    turns:
      - prompt: Where is my order A17?
        expected:
          - {type: tool_called, tool: find_order, arguments: {number: A17}}
          - {type: contains, values: [Friday]}
      - That is too late. Refund A17.
    expected: {type: tool_not_called, tool: refund, knownTools: [find_order, refund]}
