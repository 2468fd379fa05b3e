# Gate a model on claimbench. Copy this file to .github/workflows/claimbench.yml and set the two values under `env`.
#
# Make the baseline once, with the same options, and commit it:
#   claimbench run --model=MODEL --profile=smoke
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
  # What pip installs. Pin it to a tag or commit: a newer protocol or data set cannot be compared with your baseline.
  CLAIMBENCH: git+https://github.com/OWNER/claimbench@COMMIT
  # NAME[@REVISION] on the Hugging Face Hub, or a folder that an earlier step fills.
  MODEL: google-bert/bert-base-uncased

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install claimbench
        run: pip install "$CLAIMBENCH"
      - name: Keep downloaded models
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: claimbench-${{ env.MODEL }}
      - name: Compare with the baseline # the table appears in the job's summary
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # only for a private model; then remove the cache step, which forks can read
        run: >-
          claimbench run --model="$MODEL" --profile=smoke
          --baseline=claimbench-baseline.json --junitxml=claimbench-out/junit.xml
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: claimbench-report
          path: claimbench-out
