name: phi
description: Review a pull request, fix a failing check, triage an issue or answer a comment, with any model
branding: { icon: terminal, color: purple }

inputs:
  task:
    description: "review, the name of a task such as fix, triage or answer, or the path of a task file"
  prompt:
    description: "What to do. With a task, its arguments; with review, what to look at most"
  model:
    description: "The model, as BACKEND/ID. By default, that of the vendor whose key is in the step's env"
  setup:
    description: "A command that installs the project's dependencies"
  verify:
    description: "The check that must pass"
  protect:
    description: "Files that the model may not change, one pattern a line"
  tries:
    description: "How many fresh tries the model gets to pass the check"
  max-cost:
    description: "The most to spend, in USD"
  args:
    description: "Further flags, quoted as in a shell. Nothing in them is expanded"
  working-directory:
    description: "Where phi runs"
    default: .
  post:
    description: "comment, pull-request or none. By default a review and the answer to a comment are posted"
  mention:
    description: "When a comment starts the workflow, phi runs only if it holds this word"
    default: "@phi"
  artifact:
    description: "The artifact for the result, patch and report, or none. With post alone, the one to post. It also names the comment or branch"
    default: phi-${{ github.job }}
  token:
    description: "For posting, and for checking a commenter's access. The model's step never gets it"
    default: ${{ github.token }}
  install-only:
    description: "true to put phi on the PATH and set up its sandbox, for later steps to run it"
    default: "false"
  release-url:
    description: "A folder with phi's binaries and SHA256SUMS. By default, the release of the action's own tag"

outputs:
  exit-code:
    description: "phi's exit code. Empty if it did not run"
    value: ${{ steps.run.outputs.exit-code }}
  text:
    description: "The answer, or the review as it was printed"
    value: ${{ steps.run.outputs.text }}
  output:
    description: "The JSON answer of a review, or of a task with a schema"
    value: ${{ steps.run.outputs.output }}
  changed:
    description: "true if there is a patch"
    value: ${{ steps.run.outputs.changed }}
  cost:
    description: "In USD. Empty if the model's price is unknown"
    value: ${{ steps.run.outputs.cost }}
  folder:
    description: "Holds result.json, report.html and changes.patch"
    value: ${{ steps.plan.outputs.folder }}
  url:
    description: "The comment or pull request that was posted"
    value: ${{ steps.post.outputs.url }}

# Inputs reach the scripts as variables. An expression inside a script would be run as code.
runs:
  using: composite
  steps:
    - id: plan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/plan"'
      env:
        INPUT_TASK: ${{ inputs.task }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_INSTALL_ONLY: ${{ inputs.install-only }}
        INPUT_MENTION: ${{ inputs.mention }}
        INPUT_TOKEN: ${{ inputs.token }}

    - id: download
      if: steps.plan.outputs.install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/download"'
      env:
        INPUT_RELEASE_URL: ${{ inputs.release-url }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}

    - id: cache
      if: steps.download.outputs.build-key
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/phi-bin
        key: ${{ steps.download.outputs.build-key }}

    - id: build
      if: steps.download.outputs.build-key && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install" --dir "$RUNNER_TEMP/phi-bin"'

    # Now, and not at the job's end, when the model's code has run.
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/phi-bin
        key: ${{ steps.download.outputs.build-key }}

    - if: steps.plan.outputs.command == 'run' || inputs.install-only == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/sandbox"'

    - id: run
      if: steps.plan.outputs.command
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/run"'
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_COMMAND: ${{ steps.plan.outputs.command }}
        ACTION_FOLDER: ${{ steps.plan.outputs.folder }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_PROTECT: ${{ inputs.protect }}
        INPUT_TRIES: ${{ inputs.tries }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_ARGS: ${{ inputs.args }}

    - if: steps.plan.outputs.command && inputs.artifact != 'none'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}
        overwrite: true

    - if: steps.plan.outputs.post && !steps.plan.outputs.command
      uses: actions/download-artifact@v8
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.plan.outputs.folder }}

    - id: post
      if: steps.plan.outputs.post
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/post"'
      env:
        ACTION_FOLDER: ${{ steps.plan.outputs.folder }}
        INPUT_POST: ${{ steps.plan.outputs.post }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_ARTIFACT: ${{ inputs.artifact }}
        INPUT_TOKEN: ${{ inputs.token }}

    # Last, so that the result of a job that failed is kept and posted too.
    - if: steps.plan.outputs.command
      shell: bash
      run: exit "$EXIT_CODE"
      env:
        EXIT_CODE: ${{ steps.run.outputs.exit-code }}
