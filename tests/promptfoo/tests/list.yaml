---
- description: listed
  vars: ../texts/vars.yaml
  assert: [{type: equals, value: "Yes"}]
