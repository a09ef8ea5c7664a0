#include "model/wait_object.h"

static char *valid_copy(const char *bytes)
{
	return bytes ? g_utf8_make_valid(bytes, -1) : NULL;
}

struct wait_object *wait_object_new(const struct wait_object *model)
{
	struct wait_object *object = g_atomic_rc_box_new(struct wait_object);

	*object = *model;
	object->name = valid_copy(model->name);
	object->call = valid_copy(model->call);
	object->kernel_function = valid_copy(model->kernel_function);
	object->device = valid_copy(model->device);
	return object;
}

struct wait_object *wait_object_ref(struct wait_object *object)
{
	return object ? g_atomic_rc_box_acquire(object) : NULL;
}

static void wait_object_clear(void *data)
{
	struct wait_object *object = data;

	g_free(object->name);
	g_free(object->call);
	g_free(object->kernel_function);
	g_free(object->device);
}

void wait_object_unref(void *object)
{
	if (object)
		g_atomic_rc_box_release_full(object, wait_object_clear);
}

const char *wait_object_kind_name(const struct wait_object *object)
{
	static const char *const names[OBJECT_KIND_COUNT] = {
		[OBJECT_KERNEL] = "kernel",	  [OBJECT_FILE] = "file",
		[OBJECT_FILE_LOCK] = "file_lock", [OBJECT_PIPE] = "pipe",
		[OBJECT_SOCKET] = "socket",	  [OBJECT_LISTENER] = "listener",
		[OBJECT_CHILD] = "child",	  [OBJECT_QUEUE] = "queue",
		[OBJECT_SEMAPHORE] = "semaphore", [OBJECT_DEVICE] = "device",
		[OBJECT_EVENTS] = "events",	  [OBJECT_SIGNAL] = "signal",
		[OBJECT_PAGE] = "disk",
	};

	return object->kind == OBJECT_FILE && object->is_uninterruptible ? "disk"
									 : names[object->kind];
}

static char *in_call(const struct wait_object *object)
{
	return g_strconcat("in ", object->call ?: "a system call", object->name ? " on " : "",
			   object->name, NULL);
}

static char *with_name(const char *phrase, const char *name)
{
	return name ? g_strdup_printf("%s (%s)", phrase, name) : g_strdup(phrase);
}

static char *socket_phrase(const struct wait_object *object)
{
	const char *peer = object->name ?: "a Unix or datagram socket";

	if (object->is_client)
		return g_strconcat(object->is_output ? "sending to a client"
						     : "waiting for a client",
				   object->name ? " at " : "", object->name, NULL);
	if (object->is_output)
		return g_strconcat("connecting or sending to ", peer, NULL);
	return g_strconcat(object->name ? "waiting on a socket to " : "waiting on ", peer, NULL);
}

static char *plain_phrase(const struct wait_object *object)
{
	switch (object->kind) {
	case OBJECT_PIPE:
		return with_name(object->is_output ? "writing to a full pipe"
						   : "reading from an empty pipe",
				 object->name);
	case OBJECT_SOCKET:
		return socket_phrase(object);
	case OBJECT_LISTENER:
		return g_strdup("waiting for a new client");
	case OBJECT_CHILD:
		return object->name ? g_strdup_printf("waiting for its child %s (pid %d)",
						      object->name, object->child)
				    : g_strdup("waiting for a child process");
	case OBJECT_QUEUE:
		return with_name(object->is_output ? "waiting for room in a full queue"
						   : "waiting for a message",
				 object->name);
	case OBJECT_EVENTS:
		return with_name("waiting for events", object->name);
	case OBJECT_SIGNAL:
		return g_strdup("waiting for a signal");
	case OBJECT_PAGE:
		return g_strdup("waiting for memory to be read from a file or from swap");
	default:
		return in_call(object);
	}
}

char *wait_object_phrase(const struct wait_object *object)
{
	g_autofree char *plain = plain_phrase(object);

	if (!object->is_uninterruptible)
		return g_steal_pointer(&plain);
	return g_strconcat(
		plain, ", uninterruptibly", object->kernel_function ? " in the kernel's " : "",
		object->kernel_function ?: "", object->device ? ", on " : "", object->device, NULL);
}
