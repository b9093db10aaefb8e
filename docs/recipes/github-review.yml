name: Review
on: pull_request

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash # With pipefail.

jobs:
  review:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 15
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
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      - name: Review the diff
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git diff "$BASE...HEAD" |
            phi run "Review this diff. Report only defects, each with its file and line." \
              --mode read-only --isolated --max-cost 1 --timeout 10m > "$RUNNER_TEMP/review.md"

      - name: Post the review
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review.md"
