project: PROJECT

# The model under test, as provider:model. A scenario file or -m overrides it.
model: MODEL

# The model that scores judged checks. Without one, the model under test judges itself.
# judge: provider:model

scenariosDir: ./scenarios
