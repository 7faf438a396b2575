# Builds, tags and publishes the version in Cargo.toml: when that changes on main, for its tag, or by hand.
name: Release

on:
  push:
    branches: [main]
    tags: ["v*"]
    paths: [Cargo.toml] # It does not apply to tags.
  workflow_dispatch:

permissions:
  contents: read

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      tag: ${{ steps.plan.outputs.tag }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - id: plan
        env:
          BEFORE: ${{ github.event.before }}
          GH_TOKEN: ${{ github.token }}
        run: |
          tag_at() { git show "$1:Cargo.toml" | sed -n 's/^version = "\(.*\)"$/v\1/p'; }
          tag=$(tag_at HEAD)
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "$tag" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml says $tag." && exit 1
          elif [[ $GITHUB_EVENT_NAME/$GITHUB_REF_TYPE == push/branch && $(tag_at "$BEFORE") == "$tag" ]]; then
            echo "The version has not changed."
          elif gh release view "$tag" >/dev/null 2>&1; then
            echo "$tag is published already."
          elif tagged=$(git rev-parse --quiet --verify "refs/tags/$tag^{commit}") && [[ $tagged != $(git rev-parse HEAD) ]]; then
            echo "::error::$tag is another commit's. Run this on the tag." && exit 1
          else
            echo "tag=$tag" >>"$GITHUB_OUTPUT"
          fi

  build:
    needs: plan
    if: needs.plan.outputs.tag != ''
    strategy:
      matrix:
        include:
          # Debian 12's C library is older than the runners', so the binary runs on more systems.
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { runner: macos-15, container: "" }
          - { runner: macos-15-intel, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v6
      - if: runner.os == 'macOS'
        run: rustup default 1.95
      - run: |
          cargo build --release --locked
          target/release/murre --version
          scripts/package target/release/murre dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: [plan, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ needs.plan.outputs.tag }}
        run: |
          sed "s|{MURRE_REPOSITORY:-}|{MURRE_REPOSITORY:-$GITHUB_SERVER_URL/$GITHUB_REPOSITORY}|" install.sh >dist/install.sh
          gh release create "$TAG" dist/* --target "$(git rev-parse HEAD)" --title "Murre ${TAG#v}" --generate-notes
