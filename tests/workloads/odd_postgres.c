/* Linked into a program named postgres, these pass for a backend of an unknown version. */
static char backend[1024];

void *MyProc = backend;
int MyProcPid = 1;
