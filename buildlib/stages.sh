# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# A job as a list of stages, which goes on after one fails.

stage_lines=()
stages_failed=0

# record_stage NAME VERDICT SECONDS
record_stage() {
	stage_lines+=("$(printf '  %-28s %5d s  %s' "$1" "$3" "$2")")
}

# stage NAME COMMAND...: returns 0 even if COMMAND fails. `set -e` has no force
# inside COMMAND.
stage() {
	local name=$1 start=$SECONDS verdict=ok

	shift
	echo "== $name"
	if ! "$@"; then
		verdict=FAILED
		stages_failed=$((stages_failed + 1))
	fi
	record_stage "$name" "$verdict" $((SECONDS - start))
}

# Prints the summary, and fails if any stage did.
finish_stages() {
	local verdict=ok

	((stages_failed == 0)) || verdict="$stages_failed FAILED"
	record_stage total "$verdict" "$SECONDS"
	printf '%s\n' "== summary" "${stage_lines[@]}"
	((stages_failed == 0))
}
