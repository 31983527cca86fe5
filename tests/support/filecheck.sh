#!/usr/bin/env bash
# usage: filecheck.sh MLC FILECHECK FILE
# Runs `mlc compile FILE` with the flags on the file's `// RUN:` line, and checks what it prints.
set -euo pipefail
mlc=$1 filecheck=$2 file=$3
read -ra flags < <(sed -n 's|^// RUN: ||p' "$file")
"$mlc" compile "$file" --no-cache "${flags[@]}" | "$filecheck" "$file"
