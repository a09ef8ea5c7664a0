#include "runtime/ruby/lock_names.h"

#include <string.h>

#include "runtime/ruby/classes.h"
#include "runtime/ruby/locks.h"
#include "runtime/ruby/old_monitor.h"

/* Enough to get past MonitorMixin and a helper or two. */
#define FRAMES_SEARCHED 9

static char *name_by_variable(const struct ruby_vm *vm, ruby_value owner, ruby_value lock)
{
	g_autofree char *variable = ruby_variable_holding(vm, owner, lock);
	g_autofree char *class = variable ? ruby_class_name(vm, ruby_class_for(vm, owner)) : NULL;

	if (!class)
		return g_steal_pointer(&variable);
	/* These are how MonitorMixin and Mutex_m make the object itself the lock. */
	if (!strcmp(variable, "@mon_data") || !strcmp(variable, "@_mutex"))
		return g_steal_pointer(&class);
	return g_strconcat(class, ".", variable, NULL);
}

/* Up to 2.6 a Monitor is itself no more than an object that includes MonitorMixin. */
static char *name_by_class(const struct ruby_vm *vm, ruby_value monitor)
{
	g_autofree char *class = ruby_class_name(vm, ruby_class_for(vm, monitor));

	return g_strcmp0(class, "Monitor") ? g_steal_pointer(&class) : NULL;
}

/* Looks in Object, then in each module on the way down to the owner's class. */
static char *name_by_constant(const struct ruby_vm *vm, ruby_value owner, ruby_value lock)
{
	g_autofree char *class = ruby_class_name(vm, ruby_class_for(vm, owner));
	g_auto(GStrv) path = g_strsplit(class ?: "", "::", 0);
	g_autoptr(GString) prefix = g_string_new("");
	ruby_value module = vm->object_class;

	for (char **part = path; module; part++) {
		g_autofree char *constant = ruby_constant_holding(vm, module, lock);

		if (constant)
			return g_strconcat(prefix->str, constant, NULL);
		if (!*part)
			break;
		module = ruby_constant_named(vm, module, *part);
		g_string_append_printf(prefix, "%s::", *part);
	}
	return NULL;
}

char *ruby_name_in_frames(const struct ruby_vm *vm, const struct ruby_raw_stack *stack,
			  uint32_t first, ruby_value object)
{
	uint32_t end = MIN(stack->depth, first + FRAMES_SEARCHED);
	const struct ruby_raw_frame *frames = stack->frames;
	char *name = NULL;

	for (uint32_t i = first; i < end && !name; i++)
		if (frames[i].iseq)
			name = name_by_variable(vm, frames[i].self, object);
	for (uint32_t i = first; i < end && !name; i++)
		if (frames[i].iseq && (i == first || frames[i].self != frames[i - 1].self))
			name = name_by_constant(vm, frames[i].self, object);
	return name;
}

void ruby_name_lock(const struct ruby_vm *vm, const struct ruby_raw_stack *waiter,
		    struct lock_identity *lock)
{
	uint32_t depth = MIN(waiter->depth, FRAMES_SEARCHED);
	const struct ruby_raw_frame *frames = waiter->frames;
	ruby_value old_monitor = ruby_old_monitor_awaited(vm, waiter);
	ruby_value object = lock->address;

	for (uint32_t i = 0; i < depth; i++)
		if (frames[i].self != lock->address &&
		    ruby_is_lock_object(vm, frames[i].self, lock->address))
			object = frames[i].self;
	if (old_monitor) {
		object = old_monitor;
		lock->name = name_by_class(vm, old_monitor);
	}
	if (object != lock->address)
		lock->type = "monitor";
	lock->name = lock->name ?: ruby_name_in_frames(vm, waiter, 0, object);
}
