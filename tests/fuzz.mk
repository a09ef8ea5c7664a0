FUZZ_SECONDS ?= 60
FUZZ_CORPUS := tests/fuzz/corpus
HARNESSES ?= $(notdir $(wildcard $(FUZZ_CORPUS)/*))

FUZZ_SOURCES := $(filter-out %/libfuzzer.c %/replay.c,$(wildcard tests/fuzz/*.c)) \
	$(filter-out user/cli/main.c,$(USER_SOURCES))
FUZZ_ARM64_SOURCES := tests/fuzz/fuzz.c tests/fuzz/epilogue.c user/base/base.c $(ARM64_UNWINDER)
FUZZ_SANITIZERS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
# tests/fuzz/target.c and elf.c stand in for these.
WRAPPED := pread read_text_file g_file_read_link process_open process_close process_allow_reads \
	process_open_mapped process_open_path g_usleep resolve_targets node_check_pod_logs \
	dwarf_source_ask clock_gettime

.PHONY: fuzz test-fuzz

test-unit: | test-fuzz
unit-programs: $(BUILD)/unit/replay $(BUILD)/unit/replay-arm64

test-fuzz: $(BUILD)/unit/replay $(BUILD)/unit/replay-arm64
	@set -e; for replay in $^; do G_SLICE=always-malloc $$replay $(FUZZ_CORPUS); done

fuzz:
	@deploy/install-deps.sh fuzz
	@$(SUBMAKE) -s $(BUILD)/fuzz/fuzzer $(BUILD)/fuzz/fuzzer-arm64
	@status=0; for harness in $(HARNESSES); do \
		found=$(BUILD)/fuzz/found/$$harness; mkdir -p $$found; \
		case $$harness in *_arm64) fuzzer=fuzzer-arm64 ;; *) fuzzer=fuzzer ;; esac; \
		HARNESS=$$harness G_SLICE=always-malloc ASAN_OPTIONS=handle_sigtrap=1 \
			$(BUILD)/fuzz/$$fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=1 \
			-malloc_limit_mb=256 -len_control=0 \
			-artifact_prefix=$(BUILD)/fuzz/$$harness- \
			$$found $(FUZZ_CORPUS)/$$harness >$$found.log 2>&1 || \
			{ status=1; tail -n 60 $$found.log; }; \
		echo "$$harness: $$(grep 'cov:' $$found.log | tail -n 1)"; \
	done; exit $$status

$(BUILD)/unit/replay: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(FUZZ_SOURCES) tests/fuzz/replay.c) \
		$(PROTOCOL_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $^ $(WRAPPED:%=-Wl,--wrap=%) $(LDLIBS) -o $@

$(BUILD)/unit/replay-arm64: $(FUZZ_ARM64_SOURCES:%.c=$(BUILD)/sanitized-arm64/%.o) \
		$(BUILD)/sanitized/tests/fuzz/replay.o
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) $^ $(LDLIBS) -o $@

$(BUILD)/fuzz/user/report/html/document.o: $(WEB_ASSETS)
$(BUILD)/fuzz/user/capture/capture.o: $(SKELETON)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(FUZZ_SANITIZERS) -MMD -MP -c $< -o $@

$(BUILD)/fuzz-arm64/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(call FOR_ARM64,$(USER_FLAGS)) $(FUZZ_SANITIZERS) -MMD -MP -c $< -o $@

$(BUILD)/fuzz/fuzzer: $(patsubst %.c,$(BUILD)/fuzz/%.o,$(FUZZ_SOURCES) tests/fuzz/libfuzzer.c) \
		$(PROTOCOL_OBJECTS)
	$(CLANG) $(FUZZ_SANITIZERS) $^ $(WRAPPED:%=-Wl,--wrap=%) $(LDLIBS) -o $@

$(BUILD)/fuzz/fuzzer-arm64: $(FUZZ_ARM64_SOURCES:%.c=$(BUILD)/fuzz-arm64/%.o) \
		$(BUILD)/fuzz/tests/fuzz/libfuzzer.o
	$(CLANG) $(FUZZ_SANITIZERS) $^ $(LDLIBS) -o $@

-include $(wildcard $(BUILD)/sanitized*/tests/fuzz/*.d) \
	$(shell find $(BUILD)/fuzz $(BUILD)/fuzz-arm64 -name '*.d' 2>/dev/null)
