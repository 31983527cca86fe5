#!/usr/bin/env bash
# usage: filecheck.sh TOOL FILECHECK FILE
# Runs mlc-opt, or `mlc compile`, on FILE with the flags on its `// RUN:` line, and checks the output.
# A line that starts with `not` expects it to fail.
set -euo pipefail
tool=("$1") filecheck=$2 file=$3
[[ $1 == *mlc-opt ]] || tool+=(compile --no-cache)
read -ra flags < <(sed -n 's|^// RUN: ||p' "$file")
if [[ ${flags[0]} == not ]]; then
  { ! "${tool[@]}" "$file" "${flags[@]:1}" 2>&1; } | "$filecheck" "$file"
else
  "${tool[@]}" "$file" "${flags[@]}" | "$filecheck" "$file"
fi
