# Save as .github/workflows/evals.yml. Set the variable ASSAYKIT_REPOSITORY and the secret OPENAI_API_KEY.
name: Evals

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  evals:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install assaykit
        env:
          ASSAYKIT_REPOSITORY: ${{ vars.ASSAYKIT_REPOSITORY }}
        run: pip install "git+${ASSAYKIT_REPOSITORY:?set it to the Git URL of assaykit, as URL@TAG}"

      - name: Fetch the last baseline of main
        uses: actions/cache/restore@v5
        with:
          path: baselines.json
          key: assaykit-baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: assaykit-baseline-

      - name: Run the scenarios
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: akit run --min-pass-rate 80% --budget 5 --export junit --export markdown --export-output reports

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('reports/*.md') != '' }}
        run: cat reports/*.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: assaykit-reports
          path: reports/

      - name: Make this run the baseline
        if: github.event_name == 'push'
        run: |
          akit baseline set latest --tag "$GITHUB_SHA"
          akit baseline export

      - name: Keep the baseline
        if: github.event_name == 'push'
        uses: actions/cache/save@v5
        with:
          path: baselines.json
          key: assaykit-baseline-${{ github.run_id }}-${{ github.run_attempt }}
