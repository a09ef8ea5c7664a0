/* Whose code a Java class is. */
#pragma once

#include "model/stack.h"

/* Goes by the class's name, such as "java.util.Map$Entry". */
enum frame_role jvm_class_role(const char *name);
