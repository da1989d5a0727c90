name: Ensemble review
description: Review a pull request with several language models, and merge their findings.

inputs:
  pr:
    description: The pull request's number or URL.
    default: ${{ github.event.pull_request.number }}
  base:
    description: Without a pull request, review the checkout against this revision.
    default: ""
  post:
    description: Post inline comments and a summary to the pull request (true or false).
    default: "true"
  github-token:
    description: Reads the pull request, and posts to it.
    default: ${{ github.token }}
  models:
    description: The members' litellm ids, separated by commas or line breaks.
    default: ""
  panel:
    description: A named panel, in place of models.
    default: ""
  fail-on:
    description: The lowest severity that fails the step (critical, high, medium or low).
    default: ""
  budget:
    description: A hard cap on what the review may spend, in US dollars.
    default: ""
  focus:
    description: What to look at above all.
    default: ""

outputs:
  verdict:
    description: approve, comment, request_changes, incomplete or skipped.
    value: ${{ steps.review.outputs.verdict }}
  status:
    description: complete, degraded or incomplete.
    value: ${{ steps.review.outputs.status }}
  findings:
    description: How many findings are confirmed or unconfirmed.
    value: ${{ steps.review.outputs.findings }}
  blocking:
    description: How many of them fail the step.
    value: ${{ steps.review.outputs.blocking }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.review.outputs.json }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.review.outputs.markdown }}
  sarif:
    description: The path of the SARIF report.
    value: ${{ steps.review.outputs.sarif }}
  html:
    description: The path of the HTML report.
    value: ${{ steps.review.outputs.html }}

# Inputs reach the scripts only as variables. Python runs with -I, so that it imports nothing from the checkout.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"

    - id: install
      name: Install Ensemble
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/ensemble-venv"
        "$PYTHON" -I -m venv "$venv"
        python="$venv/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$venv/Scripts/python.exe"; fi
        "$python" -I -m pip install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: review
      name: Review
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        GH_TOKEN: ${{ inputs.github-token }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_PANEL: ${{ inputs.panel }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_FOCUS: ${{ inputs.focus }}
      run: |
        refuse() {
          echo "::error title=Ensemble::$1"
          echo "**The change was not reviewed.** $1" >> "$GITHUB_STEP_SUMMARY"
          printf 'verdict=incomplete\nstatus=incomplete\n' >> "$GITHUB_OUTPUT"
          exit "$2"
        }
        if [ -n "$INPUT_PR" ]; then
          args=("--pr=$INPUT_PR")
          case "$INPUT_POST" in
            true | True | TRUE) args+=(--post) ;;
            false | False | FALSE) ;;
            *) refuse "The input post must be true or false." 2 ;;
          esac
        elif [ -n "$INPUT_BASE" ]; then
          args=("--base=$INPUT_BASE")
        else
          refuse "This event has no pull request. Set the input pr or base." 2
        fi
        set -f
        for model in ${INPUT_MODELS//,/ }; do args+=("--model=$model"); done
        args+=(${INPUT_PANEL:+"--panel=$INPUT_PANEL"} ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"})
        args+=(${INPUT_BUDGET:+"--budget=$INPUT_BUDGET"} ${INPUT_FOCUS:+"--focus=$INPUT_FOCUS"})

        report="$(mktemp -d "$RUNNER_TEMP/ensemble-XXXXXX")/review.json"
        code=0
        "$PYTHON" -I -m ensemble review "${args[@]}" --output "$report" || code=$?
        if [ ! -s "$report" ]; then refuse "The step's log has the cause." "$((code > 1 ? code : 3))"; fi
        "$PYTHON" -I -m ensemble.forges.actions "$report"
        exit "$code"
