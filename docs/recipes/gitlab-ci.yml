# Set PHI_URL, PHI_SHA256 and a masked ANTHROPIC_API_KEY under Settings > CI/CD > Variables.
.phi:
  image: node:22-bookworm
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  before_script:
    - curl -fsSL "$PHI_URL" -o /tmp/phi
    - echo "$PHI_SHA256  /tmp/phi" | sha256sum --check
    - install /tmp/phi /usr/local/bin/phi
    # A container that allows no user namespaces cannot run it, and phi then uses Landlock.
    - apt-get update -qq && apt-get install -y -qq bubblewrap
  # The provider was unavailable.
  retry:
    max: 1
    exit_codes: 75

review:
  extends: .phi
  script:
    - |
      git diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD |
        phi run "Review this diff. Report only defects, each with its file and line." \
          --mode read-only --isolated --max-cost 1 --timeout 10m > review.md
  artifacts:
    expose_as: Review
    paths: [review.md]

fix:
  extends: .phi
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: manual
      allow_failure: true
  script:
    # --setup keeps the job's variables from the dependencies' install scripts.
    - |
      phi run "Make the tests pass." --no-stdin \
        --setup "npm ci" --verify "npm test" --protect test/ --protect package.json \
        --max-cost 3 --timeout 25m --patch fix.patch --report report.html
  artifacts:
    when: always
    paths: [fix.patch, report.html]

triage:
  extends: .phi
  script:
    - |
      cat > risk.schema.json <<'END'
      {
        "type": "object",
        "properties": { "risk": { "enum": ["low", "medium", "high"] }, "reason": { "type": "string" } },
        "required": ["risk", "reason"],
        "additionalProperties": false
      }
      END
      git diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" HEAD |
        phi run "How risky is it to merge this diff?" \
          --tools none --isolated --schema risk.schema.json --max-cost 0.25 --timeout 4m > risk.json
  artifacts:
    paths: [risk.json]
