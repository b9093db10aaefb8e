name: Fix the tests
on: workflow_dispatch

permissions:
  contents: read

defaults:
  run:
    shell: bash # With pipefail.

jobs:
  fix:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - name: Set up phi and its sandbox
        env:
          PHI_URL: ${{ vars.PHI_URL }}
          PHI_SHA256: ${{ vars.PHI_SHA256 }}
        run: |
          curl -fsSL "$PHI_URL" -o "$RUNNER_TEMP/phi"
          echo "$PHI_SHA256  $RUNNER_TEMP/phi" | sha256sum --check
          sudo install "$RUNNER_TEMP/phi" /usr/local/bin/phi
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          # Ubuntu 24.04 denies bubblewrap the user namespace that it needs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Fix the tests
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          phi run "Make the tests pass." --no-stdin \
            --setup "npm ci" --verify "npm test" --protect test/ --protect package.json \
            --max-cost 3 --timeout 25m \
            --patch "$RUNNER_TEMP/fix/fix.patch" --report "$RUNNER_TEMP/fix/report.html"

      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: fix
          path: ${{ runner.temp }}/fix

  # The token that can write is on another machine, where none of the model's code runs.
  propose:
    needs: fix
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v6
        with:
          name: fix
          path: ${{ runner.temp }}/fix

      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [ -s "$RUNNER_TEMP/fix/fix.patch" ] || exit 0
          git switch -c "phi/fix-$GITHUB_RUN_ID"
          git apply --index "$RUNNER_TEMP/fix/fix.patch"
          git -c user.name=phi -c user.email=phi@example.invalid commit -m "Fix the failing tests"
          gh auth setup-git
          git push -u origin HEAD
          gh pr create --base "$GITHUB_REF_NAME" --title "Fix the failing tests" --body "Made by phi in run $GITHUB_RUN_ID."
