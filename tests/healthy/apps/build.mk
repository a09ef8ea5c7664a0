# A parallel build. Its steps mostly sleep, as if on a remote cache, to leave the CPUs to the others.

OBJECTS := $(addsuffix .o,a b c d e f)

.PHONY: program $(OBJECTS)

program: $(OBJECTS)
	@$(CC) -shared -o $@ $^

$(OBJECTS):
	@sleep 1
	@echo 'int $(basename $@)(void) { return 0; }' | $(CC) -pipe -O2 -c -o $@ -x c -
