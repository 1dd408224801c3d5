# Add this to the config at the root of your repository.
ci:
  baselineFile: baselines.json
  regressionThreshold: 0.05
