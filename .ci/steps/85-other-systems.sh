#!/usr/bin/env bash
# Type-checks the product for macOS and Windows. Nothing is compiled from C, linked or run.
set -euo pipefail

PATH=$(.ci/tool cross):$PATH
export CARGO_TARGET_DIR=$PWD/target/other-systems CARGO_BUILD_BUILD_DIR=$PWD/target/other-systems
flags=()
for target in aarch64-apple-darwin x86_64-pc-windows-msvc; do
  flags+=(--target "$target")
  export {CC,CXX,AR}"_${target//-/_}=$PWD/.ci/no-compiler"
done
cargo check --locked --quiet --package toolfare "${flags[@]}" --config 'build.rustflags=["--deny", "warnings"]'
