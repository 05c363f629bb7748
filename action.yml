name: Upriver
description: Check AI agent traces for prompt injection, loops and silent failures.
branding:
  icon: shield
  color: blue

inputs:
  trace:
    description: The traces to check. One file, folder or glob pattern a line.
    required: true
  fail-on:
    description: >-
      The detectors whose errors fail the step, separated by commas; or all, or none.
      By default the policy's fail_on, or else taint,loops,policy,unsafe-action,ungrounded-answer.
    default: ""
  policy:
    description: A policy file. By default upriver.toml, or [tool.upriver] in pyproject.toml.
    default: ""
  baseline:
    description: A file of accepted findings, from `upriver check --write-baseline`.
    default: ""
  sarif:
    description: Where to write a SARIF file for code scanning. By default none is written.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.11 - 3.13"
        update-environment: false # the job's own Python stays as it is

    # With -I, Python imports nothing from the workspace, which may hold a stranger's pull request.
    - id: install
      name: Install Upriver
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: |
        venv="$RUNNER_TEMP/upriver"
        "${PYTHON:-python3}" -I -m venv "$venv"
        python="$venv/bin/python"
        [ -x "$python" ] || python="$venv/Scripts/python.exe"
        "$python" -I -m pip install --quiet --disable-pip-version-check "$SOURCE"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      name: Check the traces
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        UPRIVER_TRACE: ${{ inputs.trace }}
        UPRIVER_FAIL_ON: ${{ inputs.fail-on }}
        UPRIVER_POLICY: ${{ inputs.policy }}
        UPRIVER_BASELINE: ${{ inputs.baseline }}
        UPRIVER_SARIF: ${{ inputs.sarif }}
      run: |
        "$PYTHON" -I -X utf8 -m upriver._cli._action
