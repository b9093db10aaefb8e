# Set PHI_RELEASE_URL and a masked ANTHROPIC_API_KEY under Settings > CI/CD > Variables.
include:
  - { project: OWNER/phi, file: templates/gitlab-ci.yml }

review:
  extends: .phi-review

fix:
  extends: .phi-fix
  variables: { FIX_SETUP: npm ci, FIX_VERIFY: npm test, FIX_PROTECT: test/ }
