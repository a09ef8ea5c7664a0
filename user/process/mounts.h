/* The device that a target's file is on. It asks no file system, since that may be hung. */
#pragma once

#include "process/process.h"

/* "/dev/vdb (ext4 at /data)", or NULL. */
char *device_of_descriptor(const struct process *process, int descriptor);

/* The same by the text of an absolute path, whose links are not followed. */
char *device_of_path(const struct process *process, const char *path);
