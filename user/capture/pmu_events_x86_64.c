#include "capture/pmu_events.h"

#include "capture/requirements.h"

/* libpfm4 would declare an older perf_event_attr of its own. */
#define __PERFMON_PERF_EVENT_H__ // NOLINT(*-reserved-*identifier)
#include <perfmon/pfmlib_perf_event.h>

/* Primes keep no step with a loop. At 10 million transfers a second: 100 and 5,000 samples. */
#define SIGNAL_PERIOD 100003
#define TRANSFER_PERIOD 2003
#define STORE_PERIOD 200003
/* In cycles. The kernel refuses any but a multiple of 16. */
#define IBS_PERIOD (16ULL * 16381)
#define PRECISE 2

/* Each list has one event's names on different generations. */
static const char *const INTEL_LOCAL_HITM[] = {"MEM_LOAD_L3_HIT_RETIRED:XSNP_FWD",
					       "MEM_LOAD_L3_HIT_RETIRED:XSNP_HITM",
					       "MEM_LOAD_UOPS_L3_HIT_RETIRED:XSNP_HITM", NULL};
static const char *const INTEL_REMOTE_HITM[] = {"MEM_LOAD_L3_MISS_RETIRED:REMOTE_HITM",
						"MEM_LOAD_UOPS_L3_MISS_RETIRED:REMOTE_HITM", NULL};
static const char *const INTEL_STORES[] = {"MEM_INST_RETIRED:ALL_STORES",
					   "MEM_UOPS_RETIRED:ALL_STORES", NULL};
/*
 * AMD counts no HITMs. These are fills from another cache, the shared L3 among them, on Zen 4
 * and 2. Zen 3 is left out: its IBS never says that a line was modified, so it could confirm
 * nothing.
 */
static const char *const AMD_FILLS[] = {
	"DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:LOCAL_CCX:NEAR_CACHE_NEAR_FAR:FAR_CACHE_NEAR_FAR",
	"DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_CACHE:LS_MABRESP_RMT_CACHE", NULL};

static struct perf_event_attr *add_event(struct pmu_event_set *set, uint32_t type, uint64_t config,
					 uint64_t period, enum sample_meaning meaning)
{
	struct pmu_event *event = &set->events[set->count++];

	*event = (struct pmu_event){{.size = sizeof(event->attributes),
				     .type = type,
				     .config = config,
				     .sample_period = period,
				     .sample_type = MEMORY_SAMPLE_TYPE},
				    meaning};
	return &event->attributes;
}

static bool add_named(struct pmu_event_set *set, const char *model, const char *const *names,
		      uint64_t period, enum sample_meaning meaning)
{
	for (; *names; names++) {
		g_autofree char *name = g_strconcat(model ?: "", model ? "::" : "", *names, NULL);
		struct perf_event_attr encoded = {.size = sizeof(encoded)};
		pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof(request)};

		if (pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &request))
			continue;

		struct perf_event_attr *attributes =
			add_event(set, encoded.type, encoded.config, period, meaning);

		attributes->exclude_kernel = attributes->exclude_hv = 1;
		attributes->precise_ip = period == SIGNAL_PERIOD ? 0 : PRECISE;
		return true;
	}
	return false;
}

/* The HITM event itself is sampled, so each sample is one, and needs no auxiliary leader. */
static bool add_intel(struct pmu_events *events, const char *model)
{
	if (!add_named(&events->signal, model, INTEL_LOCAL_HITM, SIGNAL_PERIOD, MEANS_TRANSFER))
		return false;
	add_named(&events->signal, model, INTEL_REMOTE_HITM, SIGNAL_PERIOD, MEANS_TRANSFER);
	add_named(&events->futex_probe, model, INTEL_LOCAL_HITM, TRANSFER_PERIOD, MEANS_TRANSFER);
	add_named(&events->futex_probe, model, INTEL_REMOTE_HITM, TRANSFER_PERIOD, MEANS_TRANSFER);
	return add_named(&events->futex_probe, model, INTEL_STORES, STORE_PERIOD, MEANS_STORE);
}

/* IBS is a device of its own, with nothing to encode. It takes no filter by privilege. */
static bool add_amd(struct pmu_events *events, const char *model, const char *devices)
{
	g_autofree char *type = read_text_file(devices, "ibs_op/type");

	/* Older kernels do not say where IBS found the data. */
	if (!type || !kernel_is_at_least(6, 1) ||
	    !add_named(&events->signal, model, AMD_FILLS, SIGNAL_PERIOD, MEANS_TRANSFER))
		return false;
	add_event(&events->futex_probe, (uint32_t)g_ascii_strtoull(type, NULL, 10), 0, IBS_PERIOD,
		  MEANS_ANY_OPERATION);
	return true;
}

struct pmu_events pmu_events_for(const char *model, const char *devices)
{
	g_autofree char *core = read_text_file(devices, "cpu/type");
	struct pmu_events events = {0};

	/* Most virtual machines have no counters, and need not load the tables. */
	if (core && pfm_initialize() == PFM_SUCCESS &&
	    (add_intel(&events, model) || add_amd(&events, model, devices)))
		return events;
	return (struct pmu_events){0};
}
