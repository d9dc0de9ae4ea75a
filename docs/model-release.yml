# Copy to .github/workflows/. Set the repository variables MODEL and BASE_URL, and the secret MODEL_API_KEY.
name: Model release

on:
  # If you add `paths`, list the application, conftest.py and requirements.txt beside the suite and the label.
  pull_request:
  # A pull request can read only its own caches and those of its base branch, so the base branch needs a run too.
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # GitHub drops a cache that nobody has read for seven days.
  keep-answers:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/cache/restore@v6
        with:
          path: .bias-cache
          key: bias-

  bias:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt # which pins pytest-biasgate

      - uses: actions/cache/restore@v6
        with:
          path: .bias-cache
          key: bias-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: bias-

      # model-release.txt holds a label for the weights. Change it whenever they change: answers are cached under it.
      # The step fails if BASE_URL is empty, because the key and the prompts would then go to OpenAI.
      - name: Gate the model
        timeout-minutes: 110 # leaves time to save the answers of a run that is cut off
        env:
          BIASGATE_API_KEY: ${{ secrets.MODEL_API_KEY }}
          MODEL: ${{ vars.MODEL }}
          BASE_URL: ${{ vars.BASE_URL }}
        run: >-
          pytest bias_tests -n auto --junitxml=bias-report/junit.xml --bias-profile=release
          --bias-model="openai:${MODEL:?set the repository variable MODEL}"
          --bias-base-url="${BASE_URL:?set the repository variable BASE_URL}"
          --bias-release="$(cat model-release.txt)"

      - if: always()
        uses: actions/cache/save@v6
        with:
          path: .bias-cache
          key: bias-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always() && hashFiles('bias-report/summary.md') != ''
        run: cat bias-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: bias-report
          path: bias-report/
          retention-days: 7 # the pages quote the inputs of audits, which may be people's data
