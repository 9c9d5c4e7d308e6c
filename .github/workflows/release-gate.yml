name: Release gate

on:
  workflow_call:
    inputs:
      artifact:
        description: Before the upload. The name or pattern of this run's artifacts that hold the files.
        type: string
      to:
        description: With artifact. CHANNEL=PATH, one a line. Each artifact is in candidate/NAME/.
        type: string
      release:
        description: With artifact. Says that the files are the whole release of this version.
        type: string
      commit:
        description: The commit that every file must be built from.
        type: string
      exclude:
        description: With artifact. Patterns of files to leave out, one a line.
        type: string
      version:
        description: After the upload. The published version to audit.
        type: string
      wait:
        description: With version. Minutes to wait for a channel that is still indexing.
        type: string
      channel:
        description: Where the files will go, or where the version is audited.
        type: string
      product:
        description: The product, if not ONNX Runtime itself.
        type: string
      python:
        description: Only the wheels for these Pythons.
        type: string
      against:
        description: The release to compare with, if not the last one. A version, a file, previous, or none.
        type: string
      quick:
        description: With version. Fetch only the parts of zips that the rules read.
        type: boolean
      fail-on:
        description: One of error, warning and never.
        type: string
        default: error
      config:
        description: A configuration file in the calling repository.
        type: string
      baseline:
        description: A JSON report in the calling repository.
        type: string
    outputs:
      verdict:
        description: One of pass, fail, incomplete and error.
        value: ${{ jobs.gate.outputs.verdict }}
  workflow_dispatch:
    inputs:
      version:
        description: The published version to audit
        type: string
        default: latest
        required: true
      channel:
        description: Channels, with commas (empty for the default set)
        type: string
      product:
        description: The product (empty for ONNX Runtime itself)
        type: string
      wait:
        description: Minutes to wait for a channel that is still indexing
        type: string
      fail-on:
        description: The level that fails the run
        type: choice
        options: [error, warning, never]
        default: error

permissions: {}

jobs:
  gate:
    name: Audit
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: read
    outputs:
      verdict: ${{ steps.audit.outputs.verdict }}
    steps:
      - name: Check out the caller's configuration
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check out ort-audit at this workflow's own commit
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          # Through JSON, since actionlint 1.7 does not know these two properties of the job context.
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: .ort-audit
          persist-credentials: false
      # download-artifact gives each artifact a folder only when several match, so one more is made to match.
      # Its merge-multiple would not do: the CUDA 12 and 13 builds have the same names, and one would replace the other.
      - id: placeholder
        name: Make a placeholder artifact
        if: inputs.artifact != ''
        env:
          PATTERN: ${{ inputs.artifact }}
        run: |
          name="ort-audit-placeholder-$RANDOM$RANDOM"
          echo "$name" > "$RUNNER_TEMP/placeholder.txt"
          echo "name=$name" >> "$GITHUB_OUTPUT"
          case "$PATTERN" in
            '!'*) echo "pattern=$PATTERN" ;;
            *) echo "pattern={$PATTERN,$name}" ;;
          esac >> "$GITHUB_OUTPUT"
      - if: inputs.artifact != ''
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ steps.placeholder.outputs.name }}
          path: ${{ runner.temp }}/placeholder.txt
          retention-days: 1
      - if: inputs.artifact != ''
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: ${{ steps.placeholder.outputs.pattern }}
          path: candidate
      - name: Remove the placeholder
        if: inputs.artifact != ''
        run: rm -rf candidate/ort-audit-placeholder-* candidate/placeholder.txt
      - id: audit
        uses: ./.ort-audit # zizmor: ignore[self-repository] actionlint 1.7 refuses $/
        with:
          paths: ${{ inputs.artifact != '' && inputs.to == '' && 'candidate' || '' }}
          to: ${{ inputs.to }}
          release: ${{ inputs.release }}
          commit: ${{ inputs.commit }}
          exclude: ${{ inputs.exclude }}
          product: ${{ inputs.product }}
          python: ${{ inputs.python }}
          against: ${{ inputs.against }}
          quick: ${{ inputs.quick }}
          version: ${{ inputs.version }}
          wait: ${{ inputs.wait }}
          channel: ${{ inputs.channel }}
          fail-on: ${{ inputs.fail-on }}
          config: ${{ inputs.config }}
          baseline: ${{ inputs.baseline }}
