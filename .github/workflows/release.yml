# A tag such as v0.2.0 publishes a release. Run by hand, this only builds and tests, and keeps the binaries as artifacts.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Bun compiles to machine code only for the system that it runs on.
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
          - { target: linux-x64-musl, runner: ubuntu-24.04, image: "alpine:3.22" }
          - { target: linux-arm64-musl, runner: ubuntu-24.04-arm, image: "alpine:3.22" }
          - { target: darwin-x64, runner: macos-15-intel }
          - { target: darwin-arm64, runner: macos-15 }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - name: Allow user namespaces, which Ubuntu keeps from bubblewrap
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install bubblewrap
        if: runner.os == 'Linux' && !matrix.image
        run: sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
      - name: Build and test
        if: ${{ !matrix.image }}
        run: scripts/release/build-and-test "$TARGET"
      # Not `container:`, in which actions do not run on Alpine for arm64. The sandbox's tests need the privileges.
      - name: Build and test on Alpine
        if: matrix.image
        run: |
          docker run --rm --privileged -v "$PWD:/phi" -w /phi -e TARGET "$IMAGE" sh -ec '
            apk add -q bash bubblewrap coreutils findutils git grep jq libgcc libstdc++ npm openssl procps python3 util-linux
            scripts/release/build-and-test "$TARGET"'
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/release
          if-no-files-found: error

  publish:
    needs: build
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
      - name: Gather the files
        run: |
          for target in */; do (cd "$target" && sha256sum --check SHA256SUMS); done
          mkdir release
          cp ./*/phi-* linux-x64/{LICENSE,THIRD-PARTY-NOTICES.txt} release
          cd release
          sha256sum phi-* THIRD-PARTY-NOTICES.txt > SHA256SUMS
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" release/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
