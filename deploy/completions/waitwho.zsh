#compdef waitwho

_waitwho_pids() {
	local -a processes
	local directory name

	compset -P '*,'
	for directory in /proc/<->(N); do
		{ read -r name <$directory/comm } 2>/dev/null && processes+=("${directory:t}:$name")
	done
	_describe -t processes process processes
}

_waitwho_cgroups() {
	if [[ $PREFIX == /* ]]; then
		_directories
	else
		_directories -W /sys/fs/cgroup
	fi
}

# The kubelet names each log POD_NAMESPACE_CONTAINER-ID.log.
_waitwho_pods() {
	local -a pods fields expl
	local log

	for log in ${WAITWHO_POD_LOGS:-/var/log/containers}/*_*_*.log(N:t); do
		fields=(${(s:_:)log})
		pods+=($fields[2]/$fields[1])
	done
	_wanted pods expl pod compadd -a pods
}

_waitwho_names() {
	local -a expl names=(${(fu)"$(cat /proc/<->/comm(N) </dev/null 2>/dev/null)"})

	_wanted names expl name compadd -a names
}

# _waitwho_in_cgroups PATTERN COLUMNS
_waitwho_in_cgroups() {
	local -a expl found=(${(fu)"$(cat /proc/<->/cgroup(N) </dev/null 2>/dev/null | grep -oE $1 | cut -c $2)"})

	_wanted targets expl target compadd -a found
}

_waitwho_units() {
	_waitwho_in_cgroups '[^/]+\.(service|scope|slice)' 1-
}

_waitwho_containers() {
	_waitwho_in_cgroups '[0-9a-f]{64}' 1-12
}

_waitwho() {
	local curcontext=$curcontext
	local -a subcommands=(
		'profile:watch processes for a while, and report who held them up'
		'dump:show every thread now, and what it waits for'
		'top:show who loses time now, on the whole screen'
		'findings:list the open and past findings of a daemon'
		'report:report on a saved run'
		'diff:compare two saved runs'
		'daemon:watch all the time; log findings and serve metrics'
		'doctor:say what works on this machine, and how to fix the rest'
		'help:show the options of a command'
	)
	local -a findings=(
		deadlock orphaned_lock stalled_workers long_wait lock_contention gvl_contention
		pool_exhaustion cpu_starvation gc_pressure memory_growth cache_line_contention
		secondary_super_cache stuck_threads blocked_event_loop saturated_workers
	)
	local -a everywhere=(
		'(--cgroup --pod)*'{-p+,--pid=}'[running processes, with their descendants]:pid:_waitwho_pids'
		'(- *)'{-h,--help}'[show the options]'
	)
	local -a judging=(
		'--long-wait=[how long one wait for a lock may last]:time:(100ms 500ms 1s 5s)'
		"*--ignore=[leave out a finding, for all subjects or one]:finding:($findings)"
	)
	local -a writing=(
		'*'{-o+,--output=}'[write the report there]:file:_files'
		'--fail-on=[exit with 3 at this level or worse]:level:(unsure warning critical)'
	)
	local -a reporting=(
		$writing
		"--format=[the report's format]:format:(text json folded pprof html trace recording)"
		'--view=[whose stacks folded and pprof show]:view:(waiters holders)'
	)
	local -a targeting=(
		$everywhere
		'(-p --pid --pod)--cgroup=[the processes in a cgroup and below it]:cgroup:_waitwho_cgroups'
		'--name=[processes by program, title or script]:pattern:_waitwho_names'
		'--unit=[the processes of a systemd unit]:unit:_waitwho_units'
		'--container=[the processes of a container]:container:_waitwho_containers'
		"--node=[the node's name on findings in pods]:name:($HOST)"
		"--pod-logs=[the kubelet's directory of container logs]:directory:_directories"
	)
	local pod='(-p --pid --cgroup)--pod=[the containers of a pod on this node]:pod:_waitwho_pods'
	local daemon='--daemon=[ask a running daemon]:address:(localhost)'
	local since='--since=[ask about the past]:time:(1m 10m 1h 24h)'
	local token="--token-file=[the daemon's bearer token]:file:_files"
	local -a shared=(
		$targeting
		$judging
		$token
		'--mutex-probe=[find where Ruby locks are taken]:mode:(auto on off)'
		'--cache-lines=[look for contended cache lines]:mode:(on off)'
		'--heap-walk=[count the objects of a growing Ruby heap]:mode:(auto on off)'
	)

	if ((CURRENT == 2)); then
		_arguments '--help[show the commands]' '--version[show the version]' \
			'1: :{_describe command subcommands}'
		return
	fi
	shift words
	((CURRENT--))
	curcontext=${curcontext%:*:*}:waitwho-$words[1]:

	case $words[1] in
	profile)
		local -i dashes=$words[(i)--]

		if ((dashes < CURRENT)); then
			shift $dashes words
			((CURRENT -= dashes))
			_normal
			return
		fi
		_arguments $shared $reporting $pod $daemon $since \
			'(-d --duration)'{-d+,--duration=}'[how long to watch]:time:(10s 30s 1m 5m)'
		;;
	top)
		_arguments $shared $pod $daemon
		;;
	findings)
		_arguments $daemon $since $token '(- *)'{-h,--help}'[show the options]' \
			'--format=[the format]:format:(text json)'
		;;
	dump)
		_arguments $targeting $pod "--format=[the dump's format]:format:(text json)"
		;;
	report)
		_arguments $everywhere $judging $reporting '1:recording:_files -g "*.waitwho"'
		;;
	diff)
		_arguments $judging $writing '(- *)'{-h,--help}'[show the options]' \
			"--format=[the comparison's format]:format:(text json html)" \
			'1:earlier recording:_files -g "*.waitwho"' '2:later recording:_files -g "*.waitwho"'
		;;
	daemon)
		_arguments $shared '--listen=[where to serve HTTP]:address:(127.0.0.1\:19788 \:19788)' \
			'--cpu-budget=[the part of one CPU above which detail is shed]:percent:(1% 5% 10% 50%)' \
			'--state-dir=[where to keep the history]:directory:_directories' \
			'--keep=[how far back the history goes]:time:(1h 24h 7d)' \
			'--keep-size=[how large the history may get]:size:(64M 256M 1G)' \
			'--finding-names=[name locks and holders in /metrics too]:mode:(on off)'
		;;
	doctor)
		_arguments $everywhere
		;;
	help)
		_arguments '1:command:(profile dump top report diff daemon findings doctor)'
		;;
	esac
}

_waitwho "$@"
