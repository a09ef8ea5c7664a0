#include "stacks.h"

#include "runtime/jvm/servers.h"
#include "runtime/ruby/servers.h"

static struct frame *parse_frame(char *text)
{
	struct frame frame = {.function = text + strspn(text, "~+"), .role = FRAME_OWN};
	char *at = strchr(text, '@');
	char *colon = at ? strrchr(at, ':') : NULL;

	if (frame.function != text)
		frame.role = *text == '~' ? FRAME_RUNTIME : FRAME_LIBRARY;
	if (colon) {
		*at = *colon = '\0';
		frame.path = at + 1;
		frame.line = (int)g_ascii_strtoll(colon + 1, NULL, 10);
	}
	frame.function_id = g_str_hash(frame.function);
	frame.rule =
		frame_rule_for(RUBY_FRAME_RULES, &frame) ?: frame_rule_for(JVM_FRAME_RULES, &frame);
	return frame_new(&frame);
}

struct stack *stack_of(const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text, " < ", 0);
	g_autoptr(GPtrArray) frames = frame_list_new();

	for (char **part = parts; *part; part++)
		g_ptr_array_add(frames, parse_frame(*part));
	return scoped(stack_new(frames), stack_unref);
}
