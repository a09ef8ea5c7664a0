/* Finds the pools of threads whose every worker is in a lasting wait inside a request or a job. */
#pragma once

#include "resolve/survey.h"

struct thread_pools;

struct thread_pools *thread_pools_new(struct request_states *requests);
void thread_pools_free(struct thread_pools *pools);

void survey_thread_pools(struct thread_pools *pools, const struct survey *survey,
			 struct server_facts *facts);
