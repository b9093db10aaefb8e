name: Triage
on:
  issues:
    types: [opened]

permissions:
  issues: write

defaults:
  run:
    shell: bash # With pipefail.

jobs:
  triage:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - name: Set up phi
        env:
          PHI_URL: ${{ vars.PHI_URL }}
          PHI_SHA256: ${{ vars.PHI_SHA256 }}
        run: |
          curl -fsSL "$PHI_URL" -o "$RUNNER_TEMP/phi"
          echo "$PHI_SHA256  $RUNNER_TEMP/phi" | sha256sum --check
          sudo install "$RUNNER_TEMP/phi" /usr/local/bin/phi

      # Anyone can write an issue. With no tools and this schema, all that its text can do is choose the label.
      - name: Choose a label
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          cat > label.schema.json <<'END'
          {
            "type": "object",
            "properties": { "label": { "enum": ["bug", "enhancement", "question"] } },
            "required": ["label"],
            "additionalProperties": false
          }
          END
          jq '.issue | {title, body}' "$GITHUB_EVENT_PATH" |
            phi run "Choose the label for this issue." \
              --tools none --schema label.schema.json --max-cost 0.25 --timeout 4m > label.json

      - name: Add the label
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
        run: gh issue edit "$NUMBER" --repo "$GITHUB_REPOSITORY" --add-label "$(jq -r .label label.json)"
