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

# Fails if the option takes no value.
_waitwho_value() {
	case $1 in
	-p | --pid) _waitwho_pids ;;
	--cgroup) _waitwho_cgroups ;;
	--pod) _waitwho_pods ;;
	--pod-logs) _filedir -d ;;
	-o | --output | --token-file) _filedir ;;
	-d | --duration) _waitwho_offer '10s 30s 1m 5m' ;;
	--cpu-budget) _waitwho_offer '1% 5% 10% 50%' ;;
	--long-wait) _waitwho_offer '100ms 500ms 1s 5s' ;;
	--format)
		case ${COMP_WORDS[1]} in
		dump) _waitwho_offer 'text json' ;;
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
	local shared='--pid --cgroup --token-file --node --pod-logs --long-wait --ignore --mutex-probe
		--cache-lines --heap-walk --help'

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[1]} == profile && ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_init_completion -s -n : || return
	if ((cword == 1)); then
		_waitwho_offer 'profile dump report diff daemon doctor help --help --version'
		return
	fi
	if _waitwho_value "$prev" || [[ $split == true ]]; then
		return
	fi
	case ${words[1]} in
	profile) _waitwho_offer "$shared --pod --duration --format --view --output --fail-on --daemon" ;;
	dump) _waitwho_offer '--pid --cgroup --pod --format --node --pod-logs --help' ;;
	report | diff)
		local judging='--format --output --fail-on --long-wait --ignore --help'

		[[ ${words[1]} == diff ]] || judging+=' --pid --view'
		_waitwho_offer "$judging"
		[[ $cur == -* ]] || { COMPREPLY=() && _filedir waitwho; }
		;;
	daemon) _waitwho_offer "$shared --listen --cpu-budget --finding-names" ;;
	doctor) _waitwho_offer '--pid --help' ;;
	help) _waitwho_offer 'profile dump report diff daemon doctor' ;;
	esac
}

complete -F _waitwho waitwho
