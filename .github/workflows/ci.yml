name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false # root has caches of its own
      # scripts/tools takes from conda-forge what apt lacks.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Some tests change user, or mount in a private namespace.
      - name: make lint, make test
        run: sudo env "PATH=$PATH" .ci/run
