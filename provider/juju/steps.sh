# shellcheck shell=sh disable=SC2016 # the $ in single quotes is awk's
#
# Each step looks at what Juju has before it acts, so the script can be run again
# after stopping anywhere. It removes nothing. It needs only juju and POSIX tools.
#
#   BERTH_WAIT     seconds to wait for a machine (default 3600)
#   BERTH_POLL     seconds between looks (default 5)
#   BERTH_SSH_KEY  private key for hosts that are added over SSH
set -eu

say() { printf '%s\n' "$*" >&2; }
stop() { say "stopped: $*"; exit 1; }

# begin IMPORTED [MODEL]: the model is never the one that happens to be current.
begin() {
	imported=$1
	model=${2:-$imported}
	case $#:$model in
	[12]:[!-]*) ;;
	*) say "usage: $0 [CONTROLLER:]MODEL, which is the Juju model to deploy to"; exit 2 ;;
	esac
	here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
	journal=$here/journal
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	trap 'exit 130' HUP INT TERM
	look
	found=$(ask '$1 == "model" { print $2 }')
	[ -z "$imported" ] || [ "$found" = "${imported##*:}" ] || stop "this script is for $imported, not $found"
	found=$(ask '$1 == "controller" { print $2 }'):$found
	if [ -s "$journal" ] && [ "$(head -n 1 "$journal")" != "$found" ]; then
		stop "an earlier run changed $(head -n 1 "$journal"), not $found; if that was a mistake, remove $journal"
	fi
	# An empty model holds nothing of an earlier run.
	[ -n "$(ask '$1 == "machine" || $1 == "application"')" ] || rm -f "$journal"
	target=$found
	settled=no
	pass=first
	mapping=
}

note() {
	[ -s "$journal" ] || printf '%s\n' "$target" >"$journal"
	printf '%s\n' "$*" >>"$journal"
}

run() {
	say "juju $*"
	verb=$1
	shift
	juju "$verb" -m "$model" "$@"
}

# look turns Juju's status into lines of facts, parted by tabs:
#   machine NUMBER INSTANCE-ID STATE REASON, application NAME, unit APPLICATION NUMBER MACHINE
look() {
	juju status -m "$model" --format yaml >"$scratch/status" || stop "cannot read the status of $model"
	awk -v OFS='\t' '
		function bare(text) { gsub(/^[ "\047]+|[ "\047\r]+$/, "", text); gsub(/\t/, " ", text); return text }
		/^ *$/ { next }
		{
			indent = match($0, /[^ ]/)
			while (depth > 0 && indent <= at[depth]) depth--
			line = substr($0, indent) " "
			cut = index(line, ": ")
			if (depth == 4 && key[1] == "machines" && key[4] == "message") {
				said[key[2], key[3], "message"] = said[key[2], key[3], "message"] " " bare(line)
				next
			}
			if (!cut || line ~ /^- /) next
			at[++depth] = indent
			key[depth] = bare(substr(line, 1, cut - 1))
			value = bare(substr(line, cut + 2))
		}
		key[1] == "model" && depth == 2 && key[2] == "name" { print "model", value }
		key[1] == "model" && depth == 2 && key[2] == "controller" { print "controller", value }
		key[1] == "machines" && depth == 2 { machines[++count] = key[2]; id[key[2]] = "pending" }
		key[1] == "machines" && depth == 3 && key[3] == "instance-id" { id[key[2]] = value }
		key[1] == "machines" && depth == 4 { said[key[2], key[3], key[4]] = value }
		key[1] == "applications" && depth == 2 { print "application", key[2] }
		key[1] == "applications" && key[3] == "units" && depth == 4 { units[key[4]] = "" }
		key[1] == "applications" && key[3] == "units" && depth == 5 && key[5] == "machine" { units[key[4]] = value }
		END {
			for (i = 1; i <= count; i++) {
				n = machines[i]
				state = said[n, "juju-status", "current"]
				if (said[n, "machine-status", "current"] == "provisioning error") state = "error"
				reason = said[n, "machine-status", "message"]
				if (reason == "") reason = said[n, "juju-status", "message"]
				sub(/^[|>][-+]? /, "", reason)
				if (said[n, "juju-status", "life"] !~ /dying|dead/) print "machine", n, id[n], state, reason
			}
			for (unit in units) { split(unit, part, "/"); print "unit", part[1], part[2], units[unit] }
		}' "$scratch/status" >"$scratch/facts"
	grep -q '^model' "$scratch/facts" || stop "cannot understand the status of $model"
}

# ask PROGRAM [A [B [C]]] runs awk on the facts, with the texts in a, b and c.
ask() {
	A=${2-} B=${3-} C=${4-} awk -F '\t' 'BEGIN { a = ENVIRON["A"] ""; b = ENVIRON["B"] ""; c = ENVIRON["C"] "" } '"$1" "$scratch/facts"
}

number_of() { ask '$1 == "machine" && $3 == a { n = $2 } END { print n }' "$1"; }
field_of() { ask '$1 == "machine" && $2 == a { print $(b + 0) }' "$1" "$2"; }
has_application() { [ -n "$(ask '$1 == "application" && $2 == a' "$1")" ]; }

# expect_machine NAME ID NUMBER
expect_machine() {
	[ "$(field_of "$3" 3)" = "$2" ] ||
		stop "machine $3 of $model is not $1 ($2): this is another model, or it has changed and must be imported again"
}

# expect_application NAME
expect_application() {
	has_application "$1" || stop "$model has no application $1: this is another model, or it has changed and must be imported again"
}

# expect_only APPLICATION...
expect_only() {
	found=$(ask '$1 == "application" && !index(" " a " ", " " $2 " ") { print $2; exit }' "$*")
	[ -z "$found" ] || stop "$model runs $found, which the plan knows nothing of: this is another model, or it must be imported first"
}

# expect_units_on APPLICATIONS ID...
expect_units_on() {
	applications=$1
	shift
	printf '%s\n' pending "$@" >"$scratch/planned"
	found=$(ask 'BEGIN { while ((getline line <b) > 0) planned[line] }
		$1 == "machine" { id[$2] = $3 }
		$1 == "unit" && index(" " a " ", " " $2 " ") && split($4, part, "/") && part[1] in id && !(id[part[1]] in planned) {
			print $2 "/" $3 " on machine " part[1] " (" id[part[1]] ")"; exit
		}' "$applications" "$scratch/planned")
	[ -z "$found" ] || stop "$model has $found, which is not in the plan: remove that machine, or import the model first"
}

pause() {
	[ "$(date +%s)" -lt "$deadline" ] || stop "$1, after ${BERTH_WAIT:-3600} seconds; run this again to go on waiting"
	[ "$1" = "${waiting-}" ] || say "waiting: $1"
	waiting=$1
	sleep "${BERTH_POLL:-5}"
	look
}

# asked_for ID gives the number that Juju answered with, if it still has that machine.
asked_for() {
	[ ! -s "$journal" ] || ask 'BEGIN { while ((getline line <b) > 0) if (index(line, a " is ") == 1) n = substr(line, length(a) + 5) }
		$1 == "machine" && $2 == n "" { print n }' "$1" "$journal"
}

# is_missing ID. A run that was cut short may have asked for a machine and not
# heard its number, so nothing is asked for until all pending ones have shown what they are.
is_missing() {
	[ -z "$(number_of "$1")$(asked_for "$1")" ] || return 1
	deadline=$(($(date +%s) + ${BERTH_WAIT:-3600}))
	while [ "$settled" = no ]; do
		found=$(ask '$1 == "machine" && $3 == "pending" && $4 != "error" { print $2; exit }')
		if [ -z "$found" ]; then settled=yes; else pause "machine $found has no instance yet, and may be from an earlier run"; fi
	done
	[ -z "$(number_of "$1")" ]
}

# add_machine NAME ID PLACEMENT [FLAG...]
add_machine() {
	name=$1 id=$2
	shift 2
	is_missing "$id" || return 0
	case $1 in ssh:*) [ -z "${BERTH_SSH_KEY-}" ] || set -- "$@" --private-key "$BERTH_SSH_KEY" ;; esac
	run add-machine "$@" 2>&1 | tee "$scratch/said" >&2
	number=$(sed -n 's/^.*created machine \([0-9][0-9]*\).*$/\1/p' "$scratch/said" | tail -n 1)
	[ -n "$number" ] || stop "Juju did not add $name"
	note "$id is $number"
}

# add_with_disks NAME ID PLACEMENT APPLICATION. Juju gives a unit MAAS's disks only
# if it acquires the machine for that unit; on a machine that it has, it refuses them.
add_with_disks() {
	is_missing "$2" || return 0
	run add-unit "$4" --to "$3" || stop "Juju did not add $1"
	look
	number=$(ask '$1 == "unit" && $2 == a && $3 + 0 >= last { last = $3 + 0; n = $4 } END { print n }' "$4")
	[ -n "$number" ] || stop "Juju gave the new unit of $4 no machine"
	note "$2 is $number"
}

# await NAME ID
await() {
	deadline=$(($(date +%s) + ${BERTH_WAIT:-3600}))
	while :; do
		number=$(number_of "$2")
		[ -n "$number" ] || number=$(asked_for "$2")
		[ -n "$number" ] || stop "the machine for $1 is gone from $model; run this again to add it"
		found=$(field_of "$number" 3) state=$(field_of "$number" 4)
		mend="Remove it with 'juju remove-machine -m $model $number' and run this again, or use berth replace $1 and export again."
		case $state:$found in
		error:*) stop "machine $number failed to become $1 ($2): $(field_of "$number" 5). $mend" ;;
		*:pending) pause "machine $number is not $1 yet" ;;
		# An enlistment that was cut short leaves a machine whose agent never starts.
		pending:manual:*) pause "the agent of machine $number ($1) has not started" ;;
		*:"$2") say "$1 is machine $number" && return ;;
		*) stop "machine $number is instance $found, not the planned $1 ($2). $mend" ;;
		esac
	done
}

# map KEY ID says which of Juju's machines one of the bundle's is.
map() {
	number=$(number_of "$2")
	[ -n "$number" ] || stop "instance $2 is gone from $model"
	mapping=${mapping:+$mapping,}$1=$number
}

# deploy FILE APPLICATIONS [FLAG...]. It is not done twice, since that would also refresh the charms.
deploy() {
	file=$here/$1
	lacking=$(ask '$1 == "application" && index(" " a " ", " " $2 " ") { n++ } END { print split(a, all, " ") - n }' "$2")
	shift 2
	stamp="deployed $(cksum <"$file")"
	if [ "$lacking" -gt 0 ] || ! grep -qsxF "$stamp" "$journal"; then
		run deploy "$file" ${mapping:+"--map-machines=$mapping"} "$@" || stop "Juju did not deploy $file"
		note "$stamp"
		look
	fi
}

# unit APPLICATION ID WHERE N sees to the application's Nth unit on a machine, or
# in its containers. WHERE is host, lxd, kvm, a container's id, or with:APPLICATION.
# Before the bundle is deployed, it passes over what the bundle has yet to make.
unit() {
	[ "$pass" = last ] || has_application "$1" || return 0
	number=$(number_of "$2")
	[ -n "$number" ] || stop "instance $2 is gone from $model"
	count=$(ask '$1 == "unit" && $2 == a && (c == "host" ? $4 == b : index($4, b "/") == 1) { n++ } END { print n + 0 }' "$1" "$number" "$3")
	[ "$count" -lt "$4" ] || return 0
	case $3 in
	host) to=$number ;;
	lxd | kvm) to=$3:$number ;;
	with:*) to=$(ask '$1 == "unit" && index($4, b "/") == 1 { if ($2 == c) theirs[$4]; if ($2 == a) ours[$4] }
		END { for (n in theirs) if (!(n in ours) && (to == "" || n < to)) to = n; print to }' "$1" "$number" "${3#with:}") ;;
	*) to=$3 ;;
	esac
	if [ -z "$to" ] || [ "$((count + 1))" -ne "$4" ]; then
		[ "$pass" != last ] || stop "machine $number lacks units that a new one of $1 was planned beside: import the model again"
		return 0
	fi
	run add-unit "$1" --to "$to" || stop "Juju did not add a unit of $1"
	look
}

# relate ENDPOINT ENDPOINT
relate() {
	run relate "$1" "$2" 2>"$scratch/said" || grep -q 'already exists' "$scratch/said" || stop "$(cat "$scratch/said")"
	say "$1 is related to $2"
}

# replaced NAME ID
replaced() {
	number=$(number_of "$2")
	[ -z "$number" ] || say "$1 was replaced. Once its data is safe elsewhere: juju remove-machine -m $model $number --force"
}

# finish MODEL
finish() {
	say "Done. To confirm it: juju status -m $model --format json | berth import - --model $1"
}
