name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run
        shell: bash

  action:
    name: The action on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: The demo's sound archive passes
        uses: ./ # zizmor: ignore[self-repository] actionlint 1.7 refuses $/
        with:
          paths: auditor/demo/packages/github
          channel: github
      - id: faulty
        name: The demo's CUDA 12 build on NuGet fails
        continue-on-error: true
        uses: ./ # zizmor: ignore[self-repository] actionlint 1.7 refuses $/
        with:
          paths: auditor/demo/packages/nuget
          channel: nuget
      - name: It did fail
        shell: bash
        env:
          RESULT: ${{ steps.faulty.outcome }} ${{ steps.faulty.outputs.verdict }}
        run: test "$RESULT" = "failure fail"
