# The pages' scripts and style, bundled with the modules of D3 that they use.

NODE_MODULES ?= /usr/share/nodejs
WEB_SOURCES := $(wildcard user/web/*.js user/web/style/*.css)
WEB_ASSETS := $(addprefix $(BUILD)/web/,report.js.inc diff.js.inc live.js.inc style.css.inc)
ESBUILD = NODE_PATH=$(NODE_MODULES) $(or $(wildcard $(NODE_MODULES)/.bin/esbuild),esbuild) \
	--bundle --minify --log-level=warning --target=es2020
D3_CREDIT := /* Includes parts of D3, copyright Mike Bostock, under the BSD 3-Clause licence. */

$(BUILD)/web/%.js: user/web/%.js $(WEB_SOURCES)
	$(ESBUILD) $< --outfile=$@ --banner:js='$(D3_CREDIT)'

$(BUILD)/web/style.css: user/web/style/page.css $(WEB_SOURCES)
	$(ESBUILD) $< --outfile=$@

$(BUILD)/web/%.inc: $(BUILD)/web/%
	od -An -v -td1 $< >$@
	sed -i 's/[0-9]\+/&,/g; $$a0' $@

$(BUILD)/user/report/html/document.o $(BUILD)/sanitized/user/report/html/document.o: $(WEB_ASSETS)

.PHONY: lint-web
lint-web:
	NODE_PATH=$(NODE_MODULES) eslint --format unix user/web
	tsc --project user/web
