#include "runtime/python/layout.h"

static const struct python_layout LAYOUTS[] = {
#include "runtime/python/layouts/all.inc"
};

const struct python_layout *python_layout_for(const char *version, bool is_free_threaded)
{
	uint64_t minor = version && g_str_has_prefix(version, "3.")
				 ? g_ascii_strtoull(version + 2, NULL, 10)
				 : 0;

	for (const struct python_layout *layout = LAYOUTS; layout < LAYOUTS + G_N_ELEMENTS(LAYOUTS);
	     layout++)
		if (layout->minor == minor && !layout->shared.object_mutex == !is_free_threaded)
			return layout;
	return NULL;
}
