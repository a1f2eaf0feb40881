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

# new_container PLANNED PROFILES [FLAG...] makes the container that $to asks for, and puts its id in $to.
# It uses the one that an interrupted run has left empty, if there is one.
new_container() {
	# A further unit of the container has its id already, and the first had the profiles attached.
	case $to in lxd:*) ;; *) return 0 ;; esac
	planned=$1 profiles=$2 entry="container $1 with $2 on ${to#lxd:}"
	shift 2
	made=$(query 'BEGIN { while ((getline line <b) > 0) if (index(line, a " is ") == 1) n = substr(line, length(a) + 5) }
		$1 == "container" && $2 == n { exists = 1 } $1 == "unit" && $4 == n { used = 1 }
		END { if (exists && !used) print n }' "$entry" "$journal")
	if [ -z "$made" ]; then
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
