#!/usr/bin/env bash
# Builds dist/spikeloop-VERSION-TARGET.tar.gz for this computer's platform.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked
binary=${CARGO_TARGET_DIR:-target}/release/spikeloop
[ -f "$binary.exe" ] && binary=$binary.exe
name=spikeloop-$("$binary" --version | cut -d' ' -f2)-$(rustc --print host-tuple)
folder=dist/$name

rm -rf "$folder"
mkdir -p "$folder/completions"
cp "$binary" "$folder"
git archive HEAD README.md CHANGELOG.md LICENSE config docs tools/mworks tools/python | tar -x -C "$folder"
for shell in bash zsh fish powershell; do
    "$binary" completions $shell >"$folder/completions/spikeloop.$shell"
done
tar -czf "$folder.tar.gz" -C dist "$name"
rm -rf "$folder"
echo "$folder.tar.gz"
