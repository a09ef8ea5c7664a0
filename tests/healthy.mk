# The suite against false alarms: real servers, idle and under load, beside one daemon.

HEALTHY_SECONDS ?= 1800
HEALTHY_SRC := tests/healthy/apps
HEALTHY_OUT := $(BUILD)/healthy
TOMCAT_JARS := $(addprefix /usr/share/java/,tomcat10-embed-core.jar jakarta-annotation-api.jar)
NETTY_JARS := /usr/share/java/jctools-core.jar \
	$(patsubst %,/usr/share/java/netty-%.jar,buffer codec codec-http common handler resolver transport)

.PHONY: test-healthy healthy-apps

test-healthy:
	@deploy/install-deps.sh healthy
	@$(SUBMAKE) -s all workloads healthy-apps
	HEALTHY_SECONDS=$(HEALTHY_SECONDS) $(PYTEST) --capture=no tests/healthy

healthy-apps: $(HEALTHY_OUT)/workers $(HEALTHY_OUT)/tomcat/Catalogue.class \
	$(HEALTHY_OUT)/netty/Prices.class

$(HEALTHY_OUT)/workers: $(HEALTHY_SRC)/workers.rs
	mkdir -p $(@D)
	$(RUSTC) --edition 2021 -O -g -D warnings -o $@ $<

$(HEALTHY_OUT)/tomcat/Catalogue.class: HEALTHY_JARS := $(TOMCAT_JARS)
$(HEALTHY_OUT)/tomcat/Catalogue.class: $(HEALTHY_SRC)/Catalogue.java
$(HEALTHY_OUT)/netty/Prices.class: HEALTHY_JARS := $(NETTY_JARS)
$(HEALTHY_OUT)/netty/Prices.class: $(HEALTHY_SRC)/Prices.java
$(HEALTHY_OUT)/tomcat/Catalogue.class $(HEALTHY_OUT)/netty/Prices.class:
	mkdir -p $(@D)
	echo $(abspath $(@D)) $(HEALTHY_JARS) | tr ' ' : >$(@D)/classpath
	$(JAVAC) -g -Xlint:all,-path -Werror -cp "$$(cat $(@D)/classpath)" -d $(@D) $^
