name: Scan

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  scan:
    name: ${{ matrix.channel }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
      issues: write # to file, update and close the scan's own issues
    strategy:
      fail-fast: false
      matrix:
        channel: [nuget, pypi, maven, github, npm]
    # Two scans of one channel at once could both file the same issue.
    concurrency:
      group: scan-${{ matrix.channel }}
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install --quiet .
      - id: restore
        name: Restore the state and the cache
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .scan
          # A cache cannot be overwritten, so each run saves its own. The colon keeps pypi from matching pypi-nightly.
          key: "scan:${{ matrix.channel }}:${{ github.run_id }}-${{ github.run_attempt }}"
          restore-keys: "scan:${{ matrix.channel }}:"
      - name: Scan
        # Less than the job's, so that what was read is saved.
        timeout-minutes: 100
        env:
          CHANNEL: ${{ matrix.channel }}
          GITHUB_TOKEN: ${{ github.token }}
        # A fault becomes an issue. Only a channel that is down turns the run red.
        run: |
          mkdir -p .scan
          ort-audit scan --channel "$CHANNEL" --repo "$GITHUB_REPOSITORY" --file-issues \
            --state .scan/state.json --cache-dir .scan/cache --fail-on never \
            --output "markdown=$GITHUB_STEP_SUMMARY"
      - name: Save the state and the cache
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .scan
          key: ${{ steps.restore.outputs.cache-primary-key }}
