# Completes waitwho in fish.

# Whether the cursor is among the options of one of these commands.
function __waitwho_in
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv; and not contains -- -- $words
end

function __waitwho_starts_command
    set -l words (commandline -opc)
    test "$words[2]" = profile; and contains -- -- $words
end

function __waitwho_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
end

function __waitwho_value
    commandline -ct | string replace -r -- '^(--[a-z-]+=|-[a-z])' ''
end

function __waitwho_pids
    set -l listed (__waitwho_value | string replace -r '[^,]*$' '')
    printf '%s\n' "$listed"(__fish_complete_pids)
end

function __waitwho_cgroups
    set -l value (__waitwho_value)
    if string match -q '/*' -- $value
        __fish_complete_directories $value
    else
        set -l directories /sys/fs/cgroup/"$value"*/
        string replace /sys/fs/cgroup/ '' $directories
    end
end

# The kubelet names each log POD_NAMESPACE_CONTAINER-ID.log.
function __waitwho_pods
    set -l directory /var/log/containers
    test -n "$WAITWHO_POD_LOGS"; and set directory $WAITWHO_POD_LOGS
    for log in $directory/*_*_*.log
        string replace -r '^.*/([^_/]+)_([^_/]+)_[^/]*$' '$2/$1' -- $log
    end
end

function __waitwho_names
    cat /proc/*/comm 2>/dev/null
end

function __waitwho_units
    cat /proc/*/cgroup 2>/dev/null | string match -ar '[^/]+\.(?:service|scope|slice)'
end

function __waitwho_containers
    cat /proc/*/cgroup 2>/dev/null | string match -ar '[0-9a-f]{64}' | string sub -l 12
end

set -l first -c waitwho -n 'test (count (commandline -opc)) = 1'
set -l everywhere -c waitwho -n '__waitwho_in profile dump top report daemon doctor'
set -l shared -c waitwho -n '__waitwho_in profile top daemon'
set -l targeting -c waitwho -n '__waitwho_in profile dump top daemon'
set -l profile -c waitwho -n '__waitwho_in profile'
set -l judging -c waitwho -n '__waitwho_in profile top report diff daemon'
set -l reporting -c waitwho -n '__waitwho_in profile report'
set -l writing -c waitwho -n '__waitwho_in profile report diff'
set -l findings deadlock orphaned_lock stalled_workers long_wait lock_contention gvl_contention \
    pool_exhaustion cpu_starvation gc_pressure memory_growth cache_line_contention \
    secondary_super_cache stuck_threads blocked_event_loop saturated_workers

complete -c waitwho -f
complete -c waitwho -n __waitwho_starts_command -a '(__waitwho_command)'

complete $first -a profile -d 'Watch processes for a while, and report who held them up'
complete $first -a dump -d 'Show every thread now, and what it waits for'
complete $first -a top -d 'Show who loses time now, on the whole screen'
complete $first -a findings -d "List a daemon's open and past findings"
complete $first -a report -d 'Report on a saved run'
complete $first -a diff -d 'Compare two saved runs'
complete -c waitwho -n '__waitwho_in report diff' -F
complete $first -a daemon -d 'Watch all the time; log findings and serve metrics'
complete $first -a doctor -d 'Say what works on this machine, and how to fix the rest'
complete $first -a help -d "Show a command's options"
complete -c waitwho -n '__waitwho_in help' -a 'profile dump top report diff daemon findings doctor'
complete $first -l help -d 'Show the commands'
complete $first -l version -d 'Show the version'

complete $everywhere -s p -l pid -xa '(__waitwho_pids)' -d 'Running processes'
complete $everywhere -s h -l help -d 'Show the options'

complete $targeting -l cgroup -xa '(__waitwho_cgroups)' -d 'The processes in a cgroup and below it'
complete $targeting -l name -xa '(__waitwho_names)' -d 'Processes by program, title or script'
complete $targeting -l unit -xa '(__waitwho_units)' -d 'The processes of a systemd unit'
complete $targeting -l container -xa '(__waitwho_containers)' -d 'The processes of a container'
complete -c waitwho -n '__waitwho_in profile top daemon findings' -l token-file \
    -rF -d "The daemon's bearer token"
complete $targeting -l node -xa '$hostname' -d "The node's name on findings in pods"
complete $targeting -l pod-logs -xa '(__fish_complete_directories (__waitwho_value))' \
    -d "The kubelet's directory of container logs"
complete $judging -l long-wait -xa '100ms 500ms 1s 5s' -d 'How long one wait for a lock may last'
complete $judging -l ignore -xa "$findings" -d 'Leave out a finding'
complete $shared -l mutex-probe -xa 'auto on off' -d 'Find where Ruby locks are taken'
complete $shared -l cache-lines -xa 'on off' -d 'Look for contended cache lines'
complete $shared -l heap-walk -xa 'auto on off' -d "Count a growing Ruby heap's objects"

complete -c waitwho -n '__waitwho_in profile dump top' -l pod -xa '(__waitwho_pods)' \
    -d 'The containers of a pod on this node'
complete -c waitwho -n '__waitwho_in dump findings' -l format -xa 'text json' -d 'The format'
complete -c waitwho -n '__waitwho_in diff' -l format -xa 'text json html' -d "The comparison's format"
complete -c waitwho -n '__waitwho_in diff findings' -s h -l help -d 'Show the options'
complete $profile -s d -l duration -xa '10s 30s 1m 5m' -d 'How long to watch'
complete $reporting -l format -xa 'text json folded pprof html trace recording' \
    -d "The report's format"
complete $reporting -l view -xa 'waiters holders' -d 'Whose stacks folded and pprof show'
complete $writing -s o -l output -rF -d 'Write the report there'
complete $writing -l fail-on -xa 'unsure warning critical' -d 'Exit with 3 at this level or worse'
complete -c waitwho -n '__waitwho_in profile top findings' -l daemon -xa localhost \
    -d 'Ask a running daemon'
complete -c waitwho -n '__waitwho_in profile findings' -l since -xa '1m 10m 1h 24h' \
    -d 'Ask about the past'

complete -c waitwho -n '__waitwho_in daemon' -l cpu-budget -xa '1% 5% 10% 50%' \
    -d 'The part of one CPU above which detail is shed'
complete -c waitwho -n '__waitwho_in daemon' -l finding-names -xa 'on off' \
    -d 'Name locks and holders in /metrics too'
complete -c waitwho -n '__waitwho_in daemon' -l listen -xa '127.0.0.1:19788 :19788' \
    -d 'Where to serve HTTP'
complete -c waitwho -n '__waitwho_in daemon' -l state-dir \
    -xa '(__fish_complete_directories (__waitwho_value))' -d 'Where to keep the history'
complete -c waitwho -n '__waitwho_in daemon' -l keep -xa '1h 24h 7d' -d 'How far back it goes'
complete -c waitwho -n '__waitwho_in daemon' -l keep-size -xa '64M 256M 1G' -d 'How large it may get'
