# This workflow passes actionlint, but has not run on GitHub, and only Linux has been tried.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Set up the sandbox
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test
      - run: make lint

  notebooks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Run every notebook from the recorded episodes
        run: make
      - run: .ci/check-tables
      - run: .ci/check-wheel
      - name: Run every notebook live, on a tiny model
        run: make smoke
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: figures
          path: |
            figures
            notebooks

  redraw:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install .
      - run: secondtry figure A:fig4 --out redrawn
      - name: Compare its numbers with the committed ones
        run: git diff --no-index --exit-code figures/retry_baseline/marginal_gain.csv redrawn/figures/retry_baseline/marginal_gain.csv
      - uses: actions/upload-artifact@v7
        with:
          name: figures-${{ matrix.system }}
          path: redrawn/figures
