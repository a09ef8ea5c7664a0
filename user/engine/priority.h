/* How waitwho's threads share the CPUs with its targets'. */
#pragma once

/*
 * For the calling thread and all that it starts. They preempt nobody, and from Linux 6.12 a thread
 * that wakes preempts them. Their share of a busy CPU stays, since a starved node must be seen, and
 * a reader that lacks a CPU may hold its target's memory lock.
 */
void give_way_to_targets(void);
