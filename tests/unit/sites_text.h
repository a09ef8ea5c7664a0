/* A decoded site as text, for the tests of each processor's decoder. */
#pragma once

#include <inttypes.h>

#include "lines.h"
#include "testing.h"

static inline __u64 read_variable(const void *variable, __u64 address)
{
	return address == *(const remote_addr *)variable ? 0xbee0 : 0;
}

/*
 * Each access as ADDRESS/SIZE, with "w" if it is written, "!" if atomically and "?" if it is far.
 * The word at `variable` points to 0xbee0.
 */
static inline const char *site_text(struct line_site site, const struct user_regs *regs,
				    remote_addr variable)
{
	GString *list = g_string_new("");

	for (const struct site_operand *one = site.operands; one < site.operands + site.count;
	     one++)
		g_string_append_printf(
			list, "%s%" PRIx64 "/%u%s%s%s", list->len ? " " : "",
			(uint64_t)operand_address(one, regs, read_variable, &variable), one->size,
			one->writes ? "w" : "", one->is_atomic ? "!" : "", one->is_near ? "" : "?");
	return scoped_text(g_string_free(list, false));
}
