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
    # Debian 12 has Slurm 22.05, and its mirror has the newer one. The lab needs
    # a name on loopback. Some tests mount in a private namespace.
    container:
      image: debian:bookworm
      options: --privileged --init --hostname localhost
    timeout-minutes: 45
    steps:
      - run: apt-get -qq update && apt-get -qq install -y bzip2 ca-certificates curl gcc git make procps
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # scripts/tools takes from conda-forge what apt lacks.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: make lint, make test
        run: git config --global --add safe.directory "$PWD" && .ci/run
