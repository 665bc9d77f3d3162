# shellcheck shell=bash
# Sourced after environment.sh. Lets cargo build for Windows with MinGW and run the result under Wine.

windows=x86_64-pc-windows-gnu
windows_sysroot=${cache:?}/windows-std-$(rustc -V | cut -d' ' -f2)
windows_target_dir=${target_dir:?}/windows

export WINEDEBUG=-all
# A new prefix must not offer to download .NET and a browser engine, and must use the stand-in from .ci/wine.
export WINEDLLOVERRIDES='mscoree=;mshtml=;rstrtmgr=n'
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine

rustup_has_windows() { [[ -d $(rustc --print target-libdir --target $windows) ]]; }
rustup_has_windows || export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUST{,DOC}FLAGS="--sysroot $windows_sysroot"

windows_cargo() { cargo "$1" --target $windows --target-dir "$windows_target_dir" "${@:2}"; }

# Where rustup does not have the target, the standard library is compiled from its source, once.
build_windows_std() {
  local source=$windows_sysroot/source libraries=$windows_sysroot/lib/rustlib/$windows/lib
  if rustup_has_windows || [[ -e $windows_sysroot/complete ]]; then return; fi
  rm -rf "$windows_sysroot"
  mkdir -p "$libraries"
  micromamba create --yes --quiet --no-deps --channel conda-forge --prefix "$source" "rust-src=${windows_sysroot##*-}"
  source+=/lib/rustlib/src/rust/library
  (
    export RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=$windows_sysroot/build
    # Only tests use it, so the time to compile it counts for more than its speed.
    export CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_DEBUG=false
    RUSTFLAGS='--cap-lints=allow -Cembed-bitcode=yes -Zforce-unstable-if-unmarked' cargo build --quiet --release \
      --manifest-path "$source/sysroot/Cargo.toml" --target $windows --features panic-unwind,backtrace
    mv "$CARGO_TARGET_DIR/$windows"/release/deps/*.rlib "$libraries"
    for startup in "$source"/rtstartup/*.rs; do
      rustc --target $windows --emit=obj --out-dir "$libraries" "$startup"
    done
    rm -rf "$CARGO_TARGET_DIR"
  )
  touch "$windows_sysroot/complete"
}

# Starts a new Windows of its own. It stays up between programs, so that its services do too.
start_wine() {
  WINEPREFIX=$(mktemp -d)
  export WINEPREFIX
  boot_wine
  for source in .ci/wine/*.c; do
    local dll
    dll=$WINEPREFIX/drive_c/windows/system32/$(basename "$source" .c).dll
    # What is there may be a link to Wine's own file.
    rm -f "$dll"
    x86_64-w64-mingw32-gcc -shared -static -o "$dll" "$source" -lbcrypt
  done
}

boot_wine() {
  wineserver --persistent
  wine wineboot >/dev/null 2>&1
}

# Ends the programs of this prefix, and no others.
halt_wine() {
  wineserver --kill || true
  wineserver --wait
}

stop_wine() {
  halt_wine
  rm -rf "$WINEPREFIX"
}
