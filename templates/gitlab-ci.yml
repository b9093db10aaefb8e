# Jobs to extend. See docs/ci.md. PHI_RELEASE_URL is a folder that holds phi's binaries and their SHA256SUMS.
.phi:
  image: node:22-bookworm
  before_script:
    - |
      phi_dir=$(mktemp -d)
      asset=phi-linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
      for file in "$asset" SHA256SUMS; do
        curl -fsSL --retry 3 -o "$phi_dir/$file" "${PHI_RELEASE_URL:?is not set}/$file"
      done
      (cd "$phi_dir" && grep " $asset\$" SHA256SUMS | sha256sum --check) || exit 1
      install "$phi_dir/$asset" "$phi_dir/phi"
      PATH="$phi_dir:$PATH"
      # xargs reads quotes as a shell does, but expands nothing.
      printf '%s' "${PHI_ARGS:-}" | xargs -r printf '%s\0' > "$phi_dir/args"
      mapfile -t -d '' phi_args < "$phi_dir/args"
  variables:
    # Below GitLab's default limit of an hour, so that phi still writes its files.
    PHI_TIMEOUT: 50m
  artifacts:
    when: always
    paths: [phi-out/]
  # The model's provider was unavailable.
  retry:
    max: 1
    exit_codes: 75

# The findings appear in the merge request's Code Quality widget.
.phi-review:
  extends: .phi
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    PHI_MAX_COST: "1"
  script:
    - mkdir -p phi-out
    - >-
      phi review --format gitlab --max-cost "$PHI_MAX_COST" --timeout "$PHI_TIMEOUT"
      ${REVIEW_FAIL_ON:+--fail-on "$REVIEW_FAIL_ON"} "${phi_args[@]}"
      --result phi-out/result.json --report phi-out/report.html > phi-out/code-quality.json
  artifacts:
    reports:
      codequality: phi-out/code-quality.json

# Leaves phi-out/changes.patch, which makes FIX_VERIFY pass.
.phi-fix:
  extends: .phi
  rules:
    - when: manual
      allow_failure: true
  variables:
    PHI_MAX_COST: "3"
  script:
    # Where this fails, or the container allows no user namespaces, phi uses Landlock.
    - command -v bwrap || { apt-get update -qq && apt-get install -y -qq bubblewrap; } || true
    - >-
      phi run /fix --no-stdin --verify "${FIX_VERIFY:?is not set}" --max-cost "$PHI_MAX_COST" --timeout "$PHI_TIMEOUT"
      ${FIX_SETUP:+--setup "$FIX_SETUP"} ${FIX_PROTECT:+--protect "$FIX_PROTECT"} "${phi_args[@]}"
      --patch phi-out/changes.patch --result phi-out/result.json --report phi-out/report.html
