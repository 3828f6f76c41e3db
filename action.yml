name: podplan
description: Find Kubernetes rollouts that deadlock, drains that hang and replicas that share a zone.
branding:
  icon: grid
  color: blue

inputs:
  command:
    description: plan, check or audit.
    default: check
  base:
    description: For plan, a revision or a path. By default, what the pull request or the push starts from.
    default: ""
  paths:
    description: Manifests, folders, charts or kustomizations, one a line. By default, the paths in .podplan.yaml.
    default: ""
  args:
    description: More flags, one a line, such as --cluster=zones=3,nodes=6.
    default: ""
  format:
    description: text, json, markdown, sarif, junit or html.
    default: text
  report:
    description: A file to write the report to. The log then shows it as text.
    default: ""
  summary:
    description: Whether to write the report to the job's summary.
    default: "true"

outputs:
  markdown:
    description: The path of the report as Markdown, for a pull request's comment.
    value: ${{ steps.podplan.outputs.markdown }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
        # The job's other steps keep their own Python.
        update-environment: false

    - name: Install podplan
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Where the tool cache is not in its usual place, as in a container, Python needs this to find libpython.
        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        echo "library-path=$LD_LIBRARY_PATH" >>"$GITHUB_OUTPUT"
        # With -I, neither the checkout's modules nor PYTHONPATH can stand in for a package.
        "$PYTHON" -I -m venv "$RUNNER_TEMP/podplan"
        install=("$RUNNER_TEMP/podplan/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-deps)
        "${install[@]}" --require-hashes -r "$GITHUB_ACTION_PATH/action.lock"
        "${install[@]}" --no-build-isolation "$GITHUB_ACTION_PATH"

    # Inputs reach the script as variables, so the shell never reads them as code.
    - name: Run podplan
      id: podplan
      shell: bash
      env:
        LD_LIBRARY_PATH: ${{ steps.install.outputs.library-path }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_REPORT: ${{ inputs.report }}
        INPUT_SUMMARY: ${{ inputs.summary }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        EVENT_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        if [[ $INPUT_COMMAND != plan && $INPUT_COMMAND != check && $INPUT_COMMAND != audit ]]; then
          echo "The input 'command' must be plan, check or audit." >&2
          exit 2
        fi
        has() { git rev-parse --verify --quiet --end-of-options "$1^{commit}" >/dev/null 2>&1; }
        is_shallow() { [[ $(git rev-parse --is-shallow-repository 2>/dev/null) == true ]]; }
        # If a fetch fails, podplan says what is missing.
        fetch() { git fetch --quiet --no-tags "$@"; }

        markdown=$(mktemp "$RUNNER_TEMP/podplan-XXXXXX")
        words=("$INPUT_COMMAND" "--output=$INPUT_FORMAT" "--summary-file=$markdown")
        if [[ -n $INPUT_REPORT ]]; then words+=("--output-file=$INPUT_REPORT"); fi

        base=$INPUT_BASE
        if [[ $INPUT_COMMAND == plan && -z $base && $EVENT_BASE == *[1-9a-f]* ]]; then
          base=$EVENT_BASE
          if [[ -n $EVENT_HEAD ]]; then
            # GitHub checks out a merge of the pull request, whose first parent may be newer than the event's base.
            read -r first second _ <<<"$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | tr '\n' ' ')"
            if [[ $second == "$EVENT_HEAD" ]]; then base=$first; else base+=...; fi
          fi
        fi
        if [[ $INPUT_COMMAND == plan && -n $base ]]; then
          revision=${base%%[~^]*}
          revision=${revision%%...*}
          if [[ ! -e $base ]]; then
            if [[ $base != "$revision" ]] && is_shallow; then fetch --unshallow origin "$(git rev-parse HEAD)" || true; fi
            if ! has "$revision"; then
              depth=()
              if is_shallow; then depth=(--depth=1); fi
              if fetch "${depth[@]}" origin -- "${revision#origin/}"; then
                base=$(git rev-parse FETCH_HEAD)${base#"$revision"}
              fi
            fi
          fi
          words+=("--base=$base")
        fi

        while read -r line; do
          if [[ -n $line ]]; then words+=("$line"); fi
        done <<<"$INPUT_ARGS"$'\n--\n'"$INPUT_PATHS"
        status=0
        "$RUNNER_TEMP/podplan/bin/podplan" "${words[@]}" || status=$?
        if [[ -s $markdown ]]; then
          echo "markdown=$markdown" >>"${GITHUB_OUTPUT:-/dev/null}"
          if [[ $INPUT_SUMMARY == true ]]; then cat "$markdown" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"; fi
        fi
        exit "$status"
