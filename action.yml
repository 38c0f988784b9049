name: Setpoint
description: Runs a suite file, judges it against its target branch, and keeps the result in a comment on the pull request.
branding:
  icon: check-circle
  color: green

inputs:
  url:
    description: The address of your Setpoint server.
    required: true
  token:
    description: An editor's token for that server.
    required: true
  suite:
    description: The suite file.
    default: suite.yaml
  baseline:
    description: A run's number or a branch. By default, the target branch's last successful run.
    default: ""
  comment:
    description: Whether to comment on the pull request, as true or false.
    default: "true"
  github-token:
    description: The token that writes the comment.
    default: ${{ github.token }}
  junit:
    description: Where to write a JUnit report. By default, none is written.
    default: ""
  timeout:
    description: Seconds after which the run is cancelled.
    default: ""

# Inputs reach the scripts only as environment variables, so that none is ever read as shell text.
runs:
  using: composite
  steps:
    - name: Find a Python for Setpoint
      id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.13"
        update-environment: false # the project keeps its own Python

    - name: Install Setpoint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ ! -x "$RUNNER_TEMP/setpoint/bin/sp" ]; then
          "$PYTHON" -m venv "$RUNNER_TEMP/setpoint"
          "$RUNNER_TEMP/setpoint/bin/python" -m pip install --quiet --disable-pip-version-check \
            --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        fi

    - name: Run the suite
      shell: bash
      env:
        SETPOINT_URL: ${{ inputs.url }}
        SETPOINT_TOKEN: ${{ inputs.token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
      run: |
        options=("--markdown=$GITHUB_STEP_SUMMARY")
        case "$INPUT_COMMENT" in
          true) options+=(--pr-comment) ;;
          false) unset GITHUB_TOKEN ;;
          *) echo "The input comment is true or false." >&2; exit 2 ;;
        esac
        if [ -n "$INPUT_BASELINE" ]; then options+=("--baseline=$INPUT_BASELINE"); fi
        if [ -n "$INPUT_JUNIT" ]; then options+=("--junit=$INPUT_JUNIT"); fi
        if [ -n "$INPUT_TIMEOUT" ]; then options+=("--timeout=$INPUT_TIMEOUT"); fi
        exec "$RUNNER_TEMP/setpoint/bin/sp" evals run "${options[@]}" -- "$INPUT_SUITE"
