# A tag such as v0.1.0 drafts a release with a binary for each platform. Started by hand, it only builds them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own platform, so that it can be run there. An older Ubuntu asks for an older glibc.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      # The Windows runners have no NASM.
      AWS_LC_SYS_PREBUILT_NASM: "1"
      CARGO_PROFILE_RELEASE_STRIP: symbols
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@stable
        with:
          targets: ${{ matrix.target }}
      - name: Build
        run: cargo install --locked --path . --target "$TARGET" --root installed
      - name: Train a tiny model and search with it
        run: |
          installed/bin/gr run examples/allsides --model tests/fixtures/bert --effort quick
          installed/bin/gr search "rent controls"
      - name: Pack
        run: |
          mkdir "gr-$TARGET" packed
          cp installed/bin/* README.md LICENSE-* "gr-$TARGET"
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "packed/gr-$TARGET.zip" "gr-$TARGET"
          else
            tar -czf "packed/gr-$TARGET.tar.gz" "gr-$TARGET"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: gr-${{ matrix.target }}
          path: packed/*
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum gr-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes gr-* SHA256SUMS
