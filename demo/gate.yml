# Copy this file to .github/workflows/. It fails, as the trace holds an exfiltration.
name: Agent gate

on:
  workflow_dispatch:
  pull_request:

permissions: {}

jobs:
  gate:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      actions: read # the upload needs it in a private repository
      security-events: write # for the upload
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      # In your own project, a step here runs the agent's tests, which write the traces.

      - name: Check the traces
        uses: ./ # zizmor: ignore[self-repository] actionlint does not know `$/`
        with:
          trace: demo/traces/taint_flow.otlp.json
          fail-on: taint,loops
          sarif: upriver.sarif

      - name: Upload to code scanning
        if: ${{ !cancelled() && hashFiles('upriver.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@8aad20d150bbac5944a9f9d289da16a4b0d87c1e # v4.36.2
        with:
          sarif_file: upriver.sarif
          category: upriver
