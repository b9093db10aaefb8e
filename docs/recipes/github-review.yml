name: Review
on: pull_request
permissions: { contents: read, pull-requests: write }
# Two reviews at once could each post the same finding.
concurrency: { group: "review-${{ github.ref }}", cancel-in-progress: true }

jobs:
  review:
    # A pull request from a fork, or from Dependabot, gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.event.sender.login != 'dependabot[bot]'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 2, persist-credentials: false }
      - uses: OWNER/phi@main
        with: { task: review, max-cost: 1 }
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
