#pragma once

/* Defines what the linker's --wrap=name calls in place of `name`. */
#define WRAP(type, name, ...)                                   \
	type fake_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
	type fake_##name(__VA_ARGS__)
