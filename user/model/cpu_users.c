#include "model/cpu_users.h"

#define MAX_CPU_USERS 64

void cpu_user_clear(void *data)
{
	struct cpu_user *user = data;

	g_free(user->name);
	container_unref(user->container);
}

/* A build's compilers, or a server's workers, are one user: the busiest stands for them. */
void cpu_users_add(GArray **users, const struct cpu_user *user)
{
	struct cpu_user *place = NULL;

	*users = *users ?: array_new(sizeof(*user), cpu_user_clear);
	for_each_element(struct cpu_user, known, *users) {
		if (g_str_equal(known->name, user->name) &&
		    !compare_containers(known->container, user->container)) {
			known->pid = user->seconds > known->seconds ? user->pid : known->pid;
			known->seconds += user->seconds;
			return;
		}
		place = !place || known->seconds < place->seconds ? known : place;
	}
	if ((*users)->len < MAX_CPU_USERS)
		place = array_add(*users);
	else if (place && place->seconds < user->seconds)
		cpu_user_clear(place);
	else
		return;
	*place = (struct cpu_user){user->pid, g_strdup(user->name), container_ref(user->container),
				   user->seconds};
}

void cpu_users_add_all(GArray **users, const GArray *more)
{
	for (guint i = 0; more && i < more->len; i++)
		cpu_users_add(users, &g_array_index(more, struct cpu_user, i));
}
