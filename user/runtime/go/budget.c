#include "runtime/go/budget.h"

void go_budget_start(struct go_budget *budget, double seconds)
{
	*budget = (struct go_budget){thread_cpu_seconds() + seconds,
				     monotonic_ns() + (uint64_t)(MAX(seconds, 0) * 1e9),
				     .is_spent = seconds <= 0};
}

/* The thread's clock takes a system call, but it never runs faster than the one that does not. */
bool go_budget_is_spent(struct go_budget *budget)
{
	if (!budget->is_spent && monotonic_ns() >= budget->check_at)
		go_budget_start(budget, budget->deadline - thread_cpu_seconds());
	return budget->is_spent;
}
