name: Triage
on:
  issues: { types: [opened] }
permissions: { issues: write }

jobs:
  triage:
    runs-on: ubuntu-24.04
    steps:
      # Anyone can write an issue. The task has no tools, so all that its text can do is choose among four labels.
      - id: phi
        uses: OWNER/phi@main
        with: { task: triage, max-cost: 0.25 }
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - run: gh issue edit "$NUMBER" --repo "$GITHUB_REPOSITORY" --add-label "$LABEL"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
          LABEL: ${{ fromJSON(steps.phi.outputs.output).label }}
