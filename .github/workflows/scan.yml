name: Scan

on:
  # GitHub turns this off in a public repository that has had no activity for 60 days; see docs/gate.md.
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

# Two scans at once could both file the same issue, which the next one would have to close.
concurrency:
  group: scan
  cancel-in-progress: false

jobs:
  # One job for all channels, so that a fault which several of them have gets one issue.
  scan:
    name: Scan
    runs-on: ubuntu-latest
    timeout-minutes: 330
    permissions:
      contents: read
      issues: write # to file, update and close the scan's own issues
    outputs:
      page: ${{ steps.page.outcome }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install --quiet .
      - id: restore
        name: Restore the state, the catalogue and the cache
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .scan
          # A cache cannot be overwritten, so each run saves its own.
          key: "scan:all:${{ github.run_id }}-${{ github.run_attempt }}"
          restore-keys: "scan:all:"
      - name: Scan
        # Less than the job's, so that what was read is saved.
        timeout-minutes: 300
        env:
          GITHUB_TOKEN: ${{ github.token }}
        # A fault becomes an issue. Only what could not be fetched, read or written turns the run red.
        run: |
          mkdir -p .scan
          ort-audit scan --product all --repo "$GITHUB_REPOSITORY" --file-issues \
            --state .scan/state.json --update-catalogue .scan/catalogue.json --cache-dir .scan/cache \
            --fail-on never --output "markdown=$GITHUB_STEP_SUMMARY"
      - name: Save the state, the catalogue and the cache
        if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .scan
          key: ${{ steps.restore.outputs.cache-primary-key }}
      - id: matrix
        name: Draw the matrix
        # A channel that is down does not hold back the news of the others.
        if: ${{ !cancelled() && hashFiles('.scan/catalogue.json') != '' }}
        run: |
          mkdir site
          cp .scan/catalogue.json site/
          ort-audit matrix --catalogue site/catalogue.json --output html=site/index.html
      - id: page
        name: Keep the page and the catalogue
        if: ${{ !cancelled() && steps.matrix.outcome == 'success' }}
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: site
          retention-days: 90

  publish:
    name: Publish the matrix
    needs: scan
    if: ${{ !cancelled() && needs.scan.outputs.page == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    # This job reads no package, so nothing that a channel serves comes near these rights.
    permissions:
      pages: write # to publish the page
      id-token: write # to prove to Pages which run made it
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
