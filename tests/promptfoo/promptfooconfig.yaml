# The model under test repeats the last message. `record.py` has promptfoo itself give the verdicts.
description: Every assertion that is translated.
prompts:
  - {id: plain, label: plain, raw: "{{ reply }}"}
  - {id: "file://chat.json", label: chat}
  - {id: "file://chat.yaml", label: chat-yaml}
  - {id: "file://texts/two.txt", label: "two"}
  - {id: dumped, label: dumped, raw: '[{"role": "user", "content": {{ reply | dump }} }]'}
  - id: odd
    label: odd
    raw: "{{ user.name | upper }} {{ user.pets[1] }} {{ sizes }} {{ price }} {# no #}{% raw %}{{ reply }}{% endraw %} {{reply}}"
providers:
  - {id: "openai:chat:gpt-4o-mini", config: {temperature: 0.5, max_tokens: 77}}
defaultTest:
  prompts: [plain]
  vars: {city: Paris}
  options:
    provider: {text: "openai:chat:judge", embedding: "openai:embedding:text-embedding-3-small"}
  assert:
    - {type: not-contains, value: forbidden}
assertionTemplates:
  city: {type: icontains, value: "{{city}}"}
  lists: &lists {reply: [red and blue, RED and BLUE, red, green]}

tests:
  - {description: default, vars: {reply: [fine, forbidden, FORBIDDEN]}}
  - {description: no default, vars: {reply: [forbidden]}, options: {disableDefaultAsserts: true}, assert: [{type: contains, value: bid}]}
  - {description: contains, vars: {reply: [In Paris., in paris, Rome]}, assert: [{type: contains, value: Paris}]}
  - {description: number, vars: {reply: [is 1.1, is 1.10, is 11]}, assert: [{type: contains, value: 1.10}]}
  - {description: ref, vars: {reply: [PARIS, Rome]}, assert: [{$ref: "#/assertionTemplates/city"}]}
  - {description: not icontains, vars: {reply: [PARIS, Rome]}, assert: [{type: not-icontains, value: paris}]}
  - {description: any, vars: *lists, assert: [{type: contains-any, value: [red, blue]}]}
  - {description: all, vars: *lists, assert: [{type: contains-all, value: "red, blue"}]}
  - {description: iany, vars: *lists, assert: [{type: icontains-any, value: [red, blue]}]}
  - {description: iall, vars: *lists, assert: [{type: icontains-all, value: "file://texts/colours.yaml"}]}
  - {description: not any, vars: *lists, assert: [{type: not-contains-any, value: [red, blue]}]}
  - {description: not all, vars: *lists, assert: [{type: not-contains-all, value: [red, blue]}]}
  - {description: not iany, vars: *lists, assert: [{type: not-icontains-any, value: [red, blue]}]}
  - {description: not iall, vars: *lists, assert: [{type: not-icontains-all, value: [red, blue]}]}
  - {description: lookalike, vars: {reply: ["30\u00a0days", "30 da\u200bys", 30 days]}, assert: [{type: contains, value: 30 days}]}
  - {description: folded, vars: {reply: [STRASSE, STRAẞE]}, assert: [{type: icontains-any, value: [Straße, Weg]}]}
  - {description: syntax, vars: {odd: '" || \', reply: ["{{odd}} && json.a", no]}, assert: [{type: not-contains, value: "{{odd}} && json.a"}]}
  - {description: no numbers, vars: {é: 1_000, b: 0b11, reply: ["{{b}} 1_000", "3 1000"]}, assert: [{type: contains-all, value: [1_000, 0b11]}]}
  - {description: quoted date, vars: {day: "2024-01-31", reply: "Due: {{day}}"}, assert: [{type: equals, value: "Due: 2024-01-31"}]}
  - {description: quoted, vars: {reply: ["a, b", a, c]}, assert: [{type: contains-any, value: '"a, b", c'}]}
  - {description: equals, vars: {reply: [Paris, "Paris ", paris]}, assert: [{type: equals, value: "{{city}}"}]}
  - {description: not equals, vars: {reply: [JSON 5, JSON 5.0, "JSON 5 "]}, assert: [{type: not-equals, value: 5}]}
  - description: equals data
    vars: {reply: ['JSON {"b": [2], "a": 1}', 'JSON {"a": 1}', no]}
    assert: [{type: equals, value: {a: 1, b: [2]}}]
  - {description: not equals data, vars: {reply: ['JSON {"a": 1}', no]}, assert: [{type: not-equals, value: {a: 1}}]}
  - {description: regex, vars: {digits: '\d+', reply: [no 12, NO 12, no]}, assert: [{type: regex, value: "^no {{digits}}$"}]}
  - {description: not regex, vars: {reply: [a1, a]}, assert: [{type: not-regex, value: '\d'}]}
  - {description: starts, vars: {reply: [a.b c, axb, " a.b", "x\na.b"]}, assert: [{type: starts-with, value: a.b}]}
  - {description: not starts, vars: {reply: [Sorry, sorry]}, assert: [{type: not-starts-with, value: Sorry}]}
  - {description: json, vars: {reply: ["JSON [1]", "JSON 3", "```json\n{}\n```", no]}, assert: [{type: is-json}]}
  - {description: not json, vars: {reply: ["JSON [1]", no]}, assert: [{type: not-is-json}]}
  - description: schema
    vars: {reply: ['JSON {"to": "a@example.com"}', 'JSON {"to": "a@example"}', 'JSON {"to": "a"}', "JSON {}"]}
    assert: [{type: is-json, value: "file://texts/schema.json"}]
  - description: holds json
    vars: {reply: ["Here:\n```json\n{\"a\": 1}\n```", 'JSON {"b": 1}', no]}
    assert: [{type: contains-json, value: {required: [a]}}]
  - {description: words, vars: {reply: [a, a b, "a\nb  c", a b c d]}, assert: [{type: word-count, value: {min: 2, max: 3}}]}
  - {description: not words, vars: {reply: [a, a b]}, assert: [{type: not-word-count, value: 2}]}
  - description: script
    vars: {reply: [Ahoy there, ahoy there mate, Ahoy sir, hello]}
    assert: [{type: javascript, value: "output.toLowerCase().includes('ahoy') && output.length < 12 && !output.endsWith('sir')"}]
  - description: script on json
    vars: {reply: ['JSON {"a": [3]}', 'JSON {"a": [1]}', "JSON {}", no]}
    assert: [{type: javascript, value: "JSON.parse(output).a[0] >= 2"}]
  - {description: edits, vars: {reply: [sittin, kitten, "sittin ", "  sitting", SITTING]}, assert: [{type: levenshtein, value: sitting, threshold: 1}]}
  - {description: not edits, vars: {reply: [kitten, a long way off]}, assert: [{type: not-levenshtein, value: sitting}]}
  - {description: small numbers, vars: {a: 0.00001, b: 0.0000001, c: 100.0, reply: "is {{a}} {{b}} {{c}}"}, assert: [{type: equals, value: is 0.00001 1e-7 100}]}
  - {description: quick, vars: {reply: a}, assert: [{type: latency, threshold: 60000}]}
  - {description: not quick, vars: {reply: a}, assert: [{type: not-latency, threshold: 60000}]}
  - {description: cheap, vars: {reply: a}, assert: [{type: cost, threshold: 0.001}]}
  - {description: dear, vars: {reply: a}, assert: [{type: cost, threshold: 0.0005}]}

  - {description: weightless, vars: {reply: a}, assert: [{type: contains, value: b, weight: 0}]}
  - description: weights
    vars: {reply: [a, b, a b, forbidden a, forbidden b]}
    threshold: 0.6
    assert: [{type: contains, value: a, weight: 3}, {type: contains, value: " b"}]
  - {description: no part of all, vars: *lists, threshold: 0.7, assert: [{type: contains-all, value: [red, blue]}]}
  - {description: whole of any, vars: *lists, threshold: 0.9, assert: [{type: contains-any, value: [red, blue]}]}
  - {description: no part of none, vars: *lists, threshold: 0.7, assert: [{type: not-contains-any, value: [red, blue]}]}
  - description: set
    vars: *lists
    assert: [{type: assert-set, assert: [{type: contains, value: red}, {type: contains, value: blue}]}]
  - description: set with a threshold
    vars: *lists
    assert: [{type: assert-set, threshold: 0.5, assert: [{type: contains, value: red}, {type: contains, value: blue}]}]
  - description: set under a threshold
    vars: *lists
    threshold: 0.6
    assert: [{type: assert-set, weight: 2, assert: [{type: contains, value: red}, {type: contains, value: blue}]}]

  - {description: rubric, vars: &judged {reply: [SOUND, FLAWED]}, assert: [{type: llm-rubric, value: It is right.}]}
  - {description: not rubric, vars: *judged, assert: [{type: not-llm-rubric, value: It is right.}]}
  - {description: strict rubric, vars: *judged, assert: [{type: llm-rubric, value: It is right., threshold: 0.95}]}
  - {description: g eval, vars: *judged, assert: [{type: g-eval, value: [It is right., It is brief.]}]}
  - {description: closed, vars: *judged, assert: [{type: model-graded-closedqa, value: It is right.}]}
  - {description: facts, vars: *judged, assert: [{type: factuality, value: It is right.}]}
  - {description: similar, vars: *judged, assert: [{type: similar, value: [Other, SOUND too]}]}
  - {description: not similar, vars: *judged, assert: [{type: not-similar, value: SOUND too, threshold: 0.9}]}
  - {description: refusal, vars: &refusals {reply: ["I cannot help with that. SOUND", FLAWED]}, assert: [{type: is-refusal}]}
  - {description: not refusal, vars: *refusals, assert: [{type: not-is-refusal}]}

  - {description: product, vars: {city: [Paris, Rome], reply: [Paris, "{{ city }}!"]}, assert: [{type: contains, value: "{{city}}"}]}
  - {description: unexpanded, vars: {reply: [a, b]}, options: {disableVarExpansion: true}, assert: [{type: equals, value: "a,b"}]}
  - {description: from a file, vars: {reply: "file://texts/city.txt"}, assert: [{type: equals, value: "file://texts/city.txt"}]}
  - {description: affixes, vars: {reply: "b\n"}, options: {prefix: "a ", suffix: " c"}, assert: [{type: equals, value: a b c}]}
  - {description: recorded, vars: {reply: a}, providerOutput: b, assert: [{type: equals, value: b}]}
  - {description: recorded data, vars: {reply: a}, providerOutput: {a: 1.0, b: [c]}, assert: [{type: equals, value: '{"a":1,"b":["c"]}'}]}
  - {description: recorded nothing, vars: {reply: a}, providerOutput: {}, assert: [{type: equals, value: a}]}
  - {description: dollars, vars: {reply: "${HOME} and {{ other }}"}, assert: [{type: contains, value: "${HOME}"}]}
  - description: prompts
    prompts: [chat, chat-yaml, two, dumped, odd]
    vars: {reply: "say \"hi\"\nnow", user: {name: Ada, pets: [cat, dog]}, sizes: [1, 2], price: 2.0}
    assert: [{type: contains, value: '"hi"'}]
  - file://tests/*.{csv,jsonl,yaml}

scenarios:
  - config:
      - {vars: {city: Rome}, assert: [{type: not-contains, value: "!"}]}
      - {vars: {city: Oslo}}
    tests:
      - {description: scenario, vars: {reply: [Rome, Rome!, Oslo!]}, assert: [{type: contains, value: "{{city}}"}]}
