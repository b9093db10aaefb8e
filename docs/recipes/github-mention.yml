name: Answer
on:
  issue_comment: { types: [created] }
permissions: { contents: read, issues: write, pull-requests: write }

jobs:
  answer:
    # This only saves starting a runner. The action itself checks the mention, and that its author has write access.
    if: contains(github.event.comment.body, '@phi')
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: OWNER/phi@main
        with: { task: answer, max-cost: 1 }
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
