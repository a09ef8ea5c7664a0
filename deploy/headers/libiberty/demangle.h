/* Found only where libiberty has no folder of its own, as on Fedora and openSUSE. */
#include <demangle.h>
