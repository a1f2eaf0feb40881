# shellcheck shell=sh disable=SC2016,SC2154 # the $ in single quotes is awk's, and steps.sh sets the variables
#
# A unit whose container has LXD profiles is added in three steps: Juju makes an empty
# container, berth's agent attaches the profiles, and only then Juju gets the unit. So no
# hook can run without them. This needs berth on PATH, and its state or server in the
# environment: BERTH_STATE, or BERTH_SERVER and BERTH_CREDENTIALS, unless it has the default.

# expect_agents MODEL, which is berth's.
expect_agents() {
	berth_model=$1
	command -v berth >/dev/null || die "containers have LXD profiles, so berth must be on PATH"
	berth profiles attach --model "$1" >/dev/null ||
		die "containers would not get their LXD profiles. If berth does not find model $1, set BERTH_STATE or BERTH_SERVER as for the export"
}

# attach_profiles PLANNED PROFILES waits until the container in $to has an instance, and that has its profiles.
attach_profiles() {
	deadline=$(($(date +%s) + ${BERTH_WAIT:-3600}))
	while :; do
		[ -z "$(query '$1 == "failed-container" && $2 == a' "$to")" ] ||
			die "Juju could not make container $to. Remove it with 'juju remove-machine -m $model $to --force' and run this again."
		instance=$(query '$1 == "container" && $2 == a { print $3 }' "$to")
		[ "${instance:-pending}" = pending ] || break
		poll "container $to has no instance yet"
	done
	berth profiles attach --model "$berth_model" --expect "$2" "$1" "$instance" >&2 ||
		die "container $to lacks its LXD profiles, so it got no unit of $name; mend that, and run this again"
}

# last_container HOST prints the highest number of a container there, or -1.
last_container() {
	query 'BEGIN { last = -1 } $1 == "container" && split($2, part, "/") && part[1] == a && part[3] + 0 > last { last = part[3] + 0 }
		END { print last }' "$1"
}

# left_empty ENTRY HOST prints the container that an earlier run made for a journal entry, if it has no unit. That run
# may have stopped before Juju named it. It is then the first that is newer than those which the run had seen.
left_empty() {
	query 'BEGIN {
			while ((getline line <b) > 0) {
				last = words[split(line, words, " ")]
				if (index(line, a " is ") == 1) { named = last; after = "" }
				else if (index(line, a " follows ") == 1) { named = ""; after = last }
				else if (line ~ / is [^ ]*$/) taken[last]
			}
		}
		$1 == "container" { exists[$2] }
		$1 == "unit" { used[$4] }
		END {
			for (id in exists) {
				split(id, part, "/")
				if (id in used) continue
				if (id == named) found = id
				if (after == "" || id in taken || part[1] != c || part[2] != "lxd" || part[3] + 0 <= after + 0) continue
				if (found == "" || part[3] + 0 < lowest) { found = id; lowest = part[3] + 0 }
			}
			print found
		}' "$1" "$journal" "$2"
}

# new_container PLANNED PROFILES [FLAG...] makes the container that $to asks for, and puts its id in $to.
# It uses the one that an interrupted run has left empty, if there is one.
new_container() {
	# A further unit of the container has its id already, and the first had the profiles attached.
	case $to in lxd:*) ;; *) return 0 ;; esac
	planned=$1 profiles=$2 entry="container $1 with $2 on ${to#lxd:}"
	shift 2
	made=$(left_empty "$entry" "${to#lxd:}")
	if [ -n "$made" ]; then
		record "$entry is $made"
	else
		record "$entry follows $(last_container "${to#lxd:}")"
		base=$(base_of "$name") # Juju refuses a unit on any other
		run add-machine "$to" ${base:+--base "$base"} "$@" 2>&1 | tee "$scratch/output" >&2
		made=$(sed -n 's|^.*created container \([0-9]*/lxd/[0-9]*\).*$|\1|p' "$scratch/output" | tail -n 1)
		[ -n "$made" ] || die "Juju did not add a container for $name"
		record "$entry is $made"
		refresh
	fi
	to=$made
	attach_profiles "$planned" "$profiles"
}
