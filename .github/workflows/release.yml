# A tag like v0.1.0 makes a draft release, with Linux and Windows binaries, a .deb and their checksums.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      matrix:
        include:
          # A binary needs a C library as new as the one that it was built with, so this is built in an old system.
          - {os: ubuntu-24.04, container: "ubuntu:22.04", name: linux-x86_64}
          - {os: windows-2022, name: windows-x86_64}
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      # Otherwise the program needs the Visual C++ runtime, which a fresh server does not have.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      AWS_LC_SYS_PREBUILT_NASM: "1"
      PLATFORM: ${{ matrix.name }}
    steps:
      - name: Install the container's tools
        if: matrix.container
        run: |
          apt-get update
          DEBIAN_FRONTEND=noninteractive apt-get install --yes build-essential ca-certificates curl tzdata
          curl --proto =https --silent --show-error --fail https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked
      - run: cargo build --locked --profile dist
      - name: Check that glibc 2.35 is enough, as docs/install.md says
        if: matrix.container
        run: |
          needed=$(objdump -T target/dist/loadwatch | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1)
          dpkg --compare-versions "$needed" le 2.35
      - name: Pack
        run: |
          test "$(target/dist/loadwatch --version)" = "loadwatch ${GITHUB_REF_NAME#v}"
          folder=loadwatch-${GITHUB_REF_NAME#v}-$PLATFORM
          target/dist/loadwatch generate "$folder"
          cp -r README.md LICENSE docs "$folder"
          mkdir dist
          if [[ $RUNNER_OS == Windows ]]; then
            cp target/dist/loadwatch.exe "$folder"
            7z a "dist/$folder.zip" "$folder"
          else
            cp target/dist/loadwatch "$folder"
            tar -czf "dist/$folder.tar.gz" "$folder"
            deploy/debian/build.sh target/dist/loadwatch dist
          fi
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.name }}", path: dist/*, if-no-files-found: error}

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {merge-multiple: true}
      - run: sha256sum loadwatch* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes loadwatch* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
