name: podplan
description: Find Kubernetes rollouts that deadlock, drains that hang and replicas that share a zone.
branding:
  icon: grid
  color: blue

inputs:
  command:
    description: check or audit.
    default: check
  paths:
    description: Manifests, folders, charts or kustomizations, one a line. By default, the paths in .podplan.yaml.
    default: ""
  args:
    description: More flags, one a line, such as --cluster=zones=3,nodes=6.
    default: ""
  format:
    description: text, json, sarif, junit or html.
    default: text
  report:
    description: A file to write the report to. The log then shows it as text.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install podplan
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/podplan"
        "$RUNNER_TEMP/podplan/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so the shell never reads them as code.
    - name: Run podplan
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_REPORT: ${{ inputs.report }}
      run: |
        if [[ $INPUT_COMMAND != check && $INPUT_COMMAND != audit ]]; then
          echo "The input 'command' must be check or audit." >&2
          exit 2
        fi
        words=("$INPUT_COMMAND" "--output=$INPUT_FORMAT")
        if [[ -n $INPUT_REPORT ]]; then words+=("--output-file=$INPUT_REPORT"); fi
        while read -r line; do
          if [[ -n $line ]]; then words+=("$line"); fi
        done <<<"$INPUT_ARGS"$'\n--\n'"$INPUT_PATHS"
        "$RUNNER_TEMP/podplan/bin/podplan" "${words[@]}"
