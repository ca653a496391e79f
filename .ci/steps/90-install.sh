#!/usr/bin/env bash
# Installs toolfare in each way that the README gives, away from the checkout, and runs it in an empty folder.
set -euo pipefail

root=$PWD
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
# Shared, so that the dependencies are not built again for each way.
export CARGO_TARGET_DIR=$root/target
# What an install finds and packs does not depend on the optimiser, which would take most of the time.
export CARGO_PROFILE_DEV_OPT_LEVEL=0 MATURIN_PEP517_ARGS="--profile dev"

check() {
  cd "$(mktemp -d -p "$work")"
  "$1" run cold-chain | grep code-mode-hidden >/dev/null
  test -s toolfare-out/report.html
  if ldd "$1" | grep -Ev 'linux-vdso|ld-linux|lib(c|m|dl|pthread|rt|gcc_s)\.so'; then
    echo "$1 needs a library beyond the C runtime." >&2
    exit 1
  fi
  cd "$root"
}

CARGO_INSTALL_ROOT=$work/from-clone eval "$(grep '^cargo install ' README.md) --quiet --debug"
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

(cd "$work" && cargo install --quiet --debug --locked --git "file://$root" --root from-git toolfare)
check "$work/from-git/bin/toolfare"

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
(cd "$work" && cargo install --quiet --debug --path "$main" --root from-crates "${patches[@]}")
check "$work/from-crates/bin/toolfare"
