# A tag such as v0.1.0 drafts a GitHub release with a binary and a wheel for each platform.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          manylinux: "2_28"
          args: --profile dist --out wheels
      - name: Install the wheel, and run it in an empty folder
        run: |
          pip install --no-index wheels/*.whl
          cd "$(mktemp -d)"
          toolfare run cold-chain
      - name: Check the tag against the version
        if: github.ref_type == 'tag'
        run: test "$(toolfare --version)" = "toolfare ${GITHUB_REF_NAME#v}"
      - name: Pack the wheel's binary
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python -m zipfile --extract wheels/*.whl unpacked
          mkdir dist "toolfare-$TARGET"
          install -m 755 unpacked/*.data/scripts/toolfare* "toolfare-$TARGET"
          cp README.md LICENSE-MIT LICENSE-APACHE "toolfare-$TARGET"
          tar -czf "dist/toolfare-$TARGET.tar.gz" "toolfare-$TARGET"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          cd dist
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *
