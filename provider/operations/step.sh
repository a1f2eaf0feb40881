# shellcheck shell=sh
# What runs on a host around each step.

# find_program prints the path of the first of its arguments that the host has.
find_program() {
	for name; do
		command -v "$name" && return
	done
	return 1
}

# end_step ends the process groups whose leaders bear a mark that starts with $1.
# The brackets keep grep from finding itself.
end_step() {
	groups=
	# shellcheck disable=SC2013 # these paths have no spaces
	for file in $(grep -ls "berth-runnin[g]-$1" /proc/[0-9]*/cmdline); do
		file=${file#/proc/}
		groups="$groups -${file%/cmdline}"
	done
	tries=30
	for group in $groups; do
		kill -TERM "$group" || continue
		while [ $tries -gt 0 ] && kill -0 "$group"; do
			sleep 0.1
			tries=$((tries - 1))
		done
		kill -KILL "$group"
	done 2>/dev/null
	return 0
}

# supervise calls start, which the caller defines, and reports its status, the end of its log and its outputs.
# It ends the step early if descriptor 4 gives a line or closes. $1 is the step's folder, $2 its mark, and $3 divides the report.
# The log is a file, so that a daemon which the step leaves running holds nothing open.
supervise() {
	{
		read -r _ <&4
		trap '' TERM
		end_step "$2"
	} >/dev/null 2>&1 &
	watchdog=$!
	(start) >"$1/log" 2>&1 4<&-
	status=$?
	kill $watchdog 2>/dev/null
	wait $watchdog 2>/dev/null
	# The folder goes before anything is printed, which would end this shell if the client has gone.
	report=$(
		echo "$3$status$3"
		tail -c 32768 "$1/log"
		echo "$3"
		cat "$1/outputs.variables" "$1/outputs" 2>/dev/null | head -c 131072
		echo "$3"
	)
	rm -rf "$1"
	printf '%s\n' "$report"
}
