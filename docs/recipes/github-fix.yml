name: Fix the tests
on: workflow_dispatch
permissions: { contents: read }

jobs:
  fix:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: OWNER/phi@main
        with: { task: fix, setup: npm ci, verify: npm test, protect: test/, max-cost: 3 }
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  # The token that can write is on another machine, where none of the model's code runs.
  propose:
    needs: fix
    runs-on: ubuntu-24.04
    permissions: { contents: write, pull-requests: write }
    steps:
      - uses: OWNER/phi@main
        with: { artifact: phi-fix, post: pull-request }
