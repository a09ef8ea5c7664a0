/* libFuzzer's entry. HARNESS in the environment names the one to run. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	for (const struct harness *harness = harnesses; harness; harness = harness->next) {
		if (!g_strcmp0(harness->name, g_getenv("HARNESS"))) {
			harness_run(harness, bytes, size);
			return 0;
		}
	}
	g_error("HARNESS names no harness");
}
