# The static file, linked from the objects of `make` and `make arm64`.

# By Debian's names, which are also those of container images. There may be no compiler yet to ask.
HERE := $(shell dpkg --print-architecture 2>/dev/null)
ARCHITECTURES ?= $(sort $(HERE) arm64)
FOREIGN = $(filter-out $(HERE),$(ARCHITECTURES))
# That of the compiler.
ARCHITECTURE := $(subst x86_64,amd64,$(PROCESSOR))
PORTABLE ?= $(BUILD)/portable
PORTABLE_OUT = $(PORTABLE)/$(ARCHITECTURE)
IMAGE ?= localhost/waitwho:$(VERSION)

# libmicrohttpd is left out of this: it would bring GnuTLS, which Debian cannot link statically.
STATIC_LDLIBS = $(IN_SYSROOT) -lmicrohttpd \
	$(shell $(PKG_CONFIG) --static --libs $(filter-out libmicrohttpd,$(LIBRARIES))) \
	$(LDLIBS_$(PROCESSOR)) -liberty -lm
STATIC_OBJECTS = $(USER_OBJECTS) $(PROTOCOL_OBJECTS) $(BUILD)/deploy/portable/self_contained.o
LAST_OBJECT := $(BUILD)/deploy/portable/elfutils_trees.o
OWN_ARCHIVES_x86_64 := $(PORTABLE)/zydis/libZydis.a

.PHONY: portable portable-link image

portable:
	$(if $(HERE),,$(error make portable needs Debian. Elsewhere, run \
		`buildah build -f deploy/Containerfile --output build/image .`))
	$(if $(filter-out arm64,$(FOREIGN)),$(error ARCHITECTURES takes only $(sort $(HERE) arm64) here))
	@deploy/install-deps.sh deb $(FOREIGN)
ifneq ($(filter $(HERE),$(ARCHITECTURES)),)
	@$(SUBMAKE) -s portable-link
	@ln -f $(addprefix $(PORTABLE)/$(HERE)/,waitwho waitwho.sha256 NOTICES) $(PORTABLE)
endif
ifneq ($(FOREIGN),)
	@$(SUBMAKE) -s $(ARM64_BUILD)/sysroot.done
	@$(SUBMAKE) -s BUILD=$(ARM64_BUILD) CC=$(ARM64_TOOLS)gcc SYSROOT=$(ARM64_SYSROOT) CFLAGS=-O2 \
		PORTABLE=$(PORTABLE) portable-link
endif

# Always, since make does not know when a library has had a security update.
portable-link: $(STATIC_OBJECTS) $(LAST_OBJECT) $(OWN_ARCHIVES_$(PROCESSOR))
	rm -rf $(PORTABLE_OUT)
	mkdir -p $(PORTABLE_OUT)
	CC='$(CC) $(IN_SYSROOT)' deploy/portable/link.sh $(PORTABLE_OUT) $(LDFLAGS) $(STATIC_OBJECTS) \
		-L$(PORTABLE)/zydis $(STATIC_LDLIBS) $(LAST_OBJECT)
	SYSROOT=$(SYSROOT) deploy/portable/notices.sh $(PORTABLE_OUT) $(VERSION) $(ARCHITECTURE)
	deploy/image-root.sh $(PORTABLE_OUT)
	echo "Built $(PORTABLE_OUT)/waitwho"

$(BUILD)/deploy/portable/%.o: deploy/portable/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(HARDENING) $(CFLAGS) -c $< -o $@

$(PORTABLE)/zydis/libZydis.a: deploy/portable/zydis.sh /usr/include/Zydis/Zydis.h
	CC='$(CC)' $< $(@D)

# One name for an image of each processor. No step runs in them, so it needs no emulator.
image: portable
	! buildah manifest exists $(IMAGE) || buildah manifest rm $(IMAGE)
	set -e; for architecture in $(ARCHITECTURES); do \
		buildah build --file deploy/Containerfile --build-context build=$(PORTABLE)/$$architecture \
			--platform linux/$$architecture --manifest $(IMAGE) .; \
	done
