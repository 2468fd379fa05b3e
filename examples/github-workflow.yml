# Gate a model on claimbench. Copy this file to .github/workflows/claimbench.yml and set the values under `env`.
#
# Make the baseline once, with the same versions, and commit it:
#   claimbench run --model=MODEL --profile=smoke --fail-on=errors
#   cp claimbench-out/results.json claimbench-baseline.json
name: claimbench

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  # Pin it to a tag or commit. If an upgrade revises a claim, the gate fails and says how to renew the baseline.
  CLAIMBENCH: git+https://github.com/OWNER/claimbench@COMMIT
  # Pinned, so that a regression is your model's and not a library's.
  LIBRARIES: torch==2.13.0 transformers==5.27.1
  # NAME[@REVISION] on the Hugging Face Hub, or a folder that an earlier step fills.
  MODEL: google-bert/bert-base-uncased

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.12"
          activate-environment: true
          enable-cache: true
          prune-cache: false
          cache-dependency-glob: .github/workflows/claimbench.yml
      - name: Install claimbench with torch's CPU build
        run: xargs uv pip install --torch-backend=cpu "$CLAIMBENCH" <<< "$LIBRARIES"
      # A pull request from a fork can read this cache, so it holds numbers only, and never weights.
      - name: Keep the measurements # entries are keyed by content, so an old one is never wrong
        uses: actions/cache@v5
        with:
          path: ~/.cache/claimbench/measurements
          key: claimbench-${{ env.MODEL }}-${{ github.sha }}
          restore-keys: claimbench-${{ env.MODEL }}-
      # The comparison appears in the job's summary. --no-text keeps your sentences out of it, the log and the report.
      - name: Compare with the baseline
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # only for a private model
        run: >-
          claimbench run -n auto --model="$MODEL" --profile=smoke --no-text
          --baseline=claimbench-baseline.json --junitxml=claimbench-out/junit.xml
      - name: Keep the report # its index.html opens with the comparison
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: claimbench-report
          path: claimbench-out
