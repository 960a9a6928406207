name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Linux, Node ${{ matrix.node }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    container:
      # .ci/run is written for Debian. The tests of the sandbox create namespaces and mounts, which needs --privileged.
      image: node:${{ matrix.node }}-bookworm
      options: --init --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests build earlier releases from the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run every check
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          bash .ci/run

  desktop:
    name: ${{ matrix.system.name }}, Node ${{ matrix.node }}
    runs-on: ${{ matrix.system.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
        system:
          - { name: macOS, runner: macos-latest, script: test }
          - { name: Windows, runner: windows-latest, script: 'test:windows' }
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci --include=dev
      - run: npm run ${{ matrix.system.script }}
      # On Windows with Node 20, each install would compile SQLite.
      - if: runner.os != 'Windows' || matrix.node != 20
        run: npm run test:install
