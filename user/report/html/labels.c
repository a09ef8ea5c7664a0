#include "report/html/labels.h"

#include "model/lock_site.h"

#define MAX_TEXT_LETTERS 160

json_t *short_text_json(const char *text)
{
	if (!text)
		return json_null();
	if (g_utf8_strlen(text, -1) <= MAX_TEXT_LETTERS)
		return json_string(text);

	g_autofree char *start = g_utf8_substring(text, 0, MAX_TEXT_LETTERS);

	return json_sprintf("%s…", start);
}

json_t *place_json(const struct stack *stack)
{
	g_autofree char *place = frame_describe(stack_place(stack));

	return short_text_json(place);
}
