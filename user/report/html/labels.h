/* Names, as the pictures show them. */
#pragma once

#include <jansson.h>

#include "model/stack.h"

/* The program's own method in a stack, with its place; or null. */
json_t *place_json(const struct stack *stack);

/* A target's text, cut to a length that a picture can use. NULL gives null. */
json_t *short_text_json(const char *text);
