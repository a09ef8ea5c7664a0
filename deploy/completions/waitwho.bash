# Completes waitwho in bash, with the bash-completion package.
# shellcheck shell=bash

_waitwho_offer() {
	mapfile -t COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "$cur")
}

_waitwho_pids() {
	local listed=${cur%"${cur##*,}"} cur=${cur##*,}
	local pids=(/proc/[0-9]*)

	_waitwho_offer "${pids[*]#/proc/}" "$listed"
}

_waitwho_cgroups() {
	local mount=/sys/fs/cgroup/

	[[ $cur == /* ]] && mount=
	mapfile -t COMPREPLY < <(compgen -d -S / -- "$mount$cur")
	COMPREPLY=("${COMPREPLY[@]#"$mount"}")
	compopt -o nospace -o filenames
}

# The kubelet names each log POD_NAMESPACE_CONTAINER-ID.log.
_waitwho_pods() {
	local log pod namespace pods=

	for log in "${WAITWHO_POD_LOGS:-/var/log/containers}"/*_*_*.log; do
		IFS=_ read -r pod namespace _ <<<"${log##*/}"
		# compgen expands its words.
		[[ $namespace$pod == *[^a-z0-9.-]* ]] || pods+=" $namespace/$pod"
	done
	_waitwho_offer "$pods"
}

# Offers each line of standard input as it is. compgen would expand a process's name.
_waitwho_lines() {
	local line

	while read -r line; do
		[[ $line == "$cur"* && $line =~ ^[[:alnum:]_.@-]+$ ]] && COMPREPLY+=("$line")
	done
}

_waitwho_in_cgroups() {
	_waitwho_lines < <(cat /proc/[0-9]*/cgroup 2>/dev/null | grep -oE "$1" | cut -c "$2" | sort -u)
}

# Fails if the option takes no value.
_waitwho_value() {
	case $1 in
	-p | --pid) _waitwho_pids ;;
	--cgroup) _waitwho_cgroups ;;
	--pod) _waitwho_pods ;;
	--name) _waitwho_lines < <(cat /proc/[0-9]*/comm 2>/dev/null | sort -u) ;;
	--unit) _waitwho_in_cgroups '[^/]+\.(service|scope|slice)' 1- ;;
	--container) _waitwho_in_cgroups '[0-9a-f]{64}' 1-12 ;;
	--pod-logs | --state-dir) _filedir -d ;;
	--since) _waitwho_offer '1m 10m 1h 24h' ;;
	--keep) _waitwho_offer '1h 24h 7d' ;;
	--keep-size) _waitwho_offer '64M 256M 1G' ;;
	-o | --output | --token-file) _filedir ;;
	-d | --duration) _waitwho_offer '10s 30s 1m 5m' ;;
	--cpu-budget) _waitwho_offer '1% 5% 10% 50%' ;;
	--long-wait) _waitwho_offer '100ms 500ms 1s 5s' ;;
	--format)
		case ${COMP_WORDS[1]} in
		dump | findings) _waitwho_offer 'text json' ;;
		diff) _waitwho_offer 'text json html' ;;
		*) _waitwho_offer 'text json folded pprof html trace recording' ;;
		esac
		;;
	--view) _waitwho_offer 'waiters holders' ;;
	--fail-on) _waitwho_offer 'unsure warning critical' ;;
	--mutex-probe | --heap-walk) _waitwho_offer 'auto on off' ;;
	--cache-lines | --finding-names) _waitwho_offer 'on off' ;;
	--node) _waitwho_offer "$HOSTNAME" ;;
	--daemon) _waitwho_offer localhost ;;
	--listen)
		_waitwho_offer '127.0.0.1:19788 :19788'
		__ltrim_colon_completions "$cur"
		;;
	--ignore)
		_waitwho_offer 'deadlock orphaned_lock stalled_workers long_wait lock_contention
			gvl_contention pool_exhaustion cpu_starvation gc_pressure memory_growth
			cache_line_contention secondary_super_cache stuck_threads blocked_event_loop saturated_workers'
		;;
	*) return 1 ;;
	esac
	return 0
}

_waitwho() {
	local cur prev words cword split i
	local commands='profile dump top report diff daemon findings doctor'
	local targets='--pid --name --unit --container --cgroup --node --pod-logs --help'
	local shared="$targets --token-file --long-wait --ignore --mutex-probe --cache-lines --heap-walk"

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[1]} == profile && ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_init_completion -s -n : || return
	if ((cword == 1)); then
		_waitwho_offer "$commands help --help --version"
		return
	fi
	if _waitwho_value "$prev" || [[ $split == true ]]; then
		return
	fi
	case ${words[1]} in
	profile)
		_waitwho_offer "$shared --pod --duration --format --view --output --fail-on --daemon --since"
		;;
	dump) _waitwho_offer "$targets --pod --format" ;;
	top) _waitwho_offer "$shared --pod --daemon" ;;
	findings) _waitwho_offer '--daemon --since --format --token-file --help' ;;
	report | diff)
		local judging='--format --output --fail-on --long-wait --ignore --help'

		[[ ${words[1]} == diff ]] || judging+=' --pid --view'
		_waitwho_offer "$judging"
		[[ $cur == -* ]] || { COMPREPLY=() && _filedir waitwho; }
		;;
	daemon) _waitwho_offer "$shared --listen --cpu-budget --finding-names --state-dir --keep --keep-size" ;;
	doctor) _waitwho_offer '--pid --help' ;;
	help) _waitwho_offer "$commands" ;;
	esac
}

complete -F _waitwho waitwho
