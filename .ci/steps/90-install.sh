#!/usr/bin/env bash
# Installs toolfare in each way that the manual gives, away from the checkout, and runs it in an empty folder.
set -euo pipefail

root=$PWD
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
# Shared, so that the dependencies are not built again for each way.
export CARGO_TARGET_DIR=$root/target
# What an install finds and packs does not depend on the optimiser, which would take most of the time.
export CARGO_PROFILE_QUICK_OPT_LEVEL=0 MATURIN_PEP517_ARGS="--profile quick"

check() {
  cd "$(mktemp -d -p "$work")"
  "$1" run cold-chain | grep code-mode-hidden >/dev/null
  test -s toolfare-out/report.html
  "$1" inspect on-call --no-advice --out bill | grep 'results of search_logs' >/dev/null
  test -s bill/report.html
  if ldd "$1" | grep -Ev 'linux-vdso|ld-linux|lib(c|m|dl|pthread|rt|gcc_s)\.so'; then
    echo "$1 needs a library beyond the C runtime." >&2
    exit 1
  fi
  cd "$root"
}

# Prints the line with which the workflow of binary $1 installs toolfare, given more flags for `init`.
workflow_install() (
  cd "$(mktemp -d -p "$work")"
  "$1" init "$root/examples/support-agent/traces" "${@:2}" >&2
  sed -n 's/^ *run: "\(cargo install .*\)"$/\1/p' .github/workflows/toolfare.yml
)

CARGO_INSTALL_ROOT=$work/from-clone eval "$(grep '^cargo install ' README.md) --quiet"
check "$work/from-clone/bin/toolfare"

python3 -m venv "$work/venv"
pip=("$work/venv/bin/pip" --quiet --disable-pip-version-check)
"${pip[@]}" wheel --wheel-dir "$work/wheels" .
"${pip[@]}" install --no-index "$work"/wheels/toolfare-*.whl
check "$work/venv/bin/toolfare"

# The wheel's pytest plugin, beside a real framework.
python=$(.ci/venv pytest)
"$python" -m pip --quiet --disable-pip-version-check install --no-index --force-reinstall "$work"/wheels/toolfare-*.whl
"$python" -m unittest discover --start-directory .ci/pytest

# From a git URL, as the workflow does it. That binary then knows where it came from.
from_git=$(workflow_install "$work/from-clone/bin/toolfare" --repository "file://$root")
# Cargo would take the clone's build for this one's.
cargo clean --quiet --profile quick --package toolfare
(cd "$work" && eval "$from_git --quiet --profile quick --root from-git")
check "$work/from-git/bin/toolfare"
test "$(workflow_install "$work/from-git/bin/toolfare")" = "$from_git"

# The unpacked crates stand in for a registry that holds them.
rm -rf target/package
cargo package --quiet --workspace --no-verify --allow-dirty
patches=()
for crate in target/package/*.crate; do
  tar --extract --file "$crate" --directory "$work"
  folder=$(basename "$crate" .crate)
  case ${folder%-*} in
    toolfare) main=$folder ;;
    *) patches+=(--config "patch.crates-io.${folder%-*}.path='$work/$folder'") ;;
  esac
done
# A packaged crate has none of the workspace's profiles.
export CARGO_PROFILE_QUICK_INHERITS=release CARGO_PROFILE_QUICK_LTO=off CARGO_PROFILE_QUICK_STRIP=true
(cd "$work" && cargo install --quiet --profile quick --path "$main" --root from-crates "${patches[@]}")
check "$work/from-crates/bin/toolfare"
