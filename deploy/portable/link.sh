#!/bin/bash
# CC=COMPILER link.sh DIRECTORY OBJECT... LIBRARY...
# Links DIRECTORY/waitwho statically. Writes its checksum, and lists in `archives` what went into it.
set -euo pipefail

out=$1
shift
read -ra compiler <<<"$CC"

replacements=()
for pair in {dlopen,__libc_dlopen_mode}=load_nothing g_get_{,console_}charset=always_utf8; do
	replacements+=("-Wl,--wrap=${pair%=*},--defsym=__wrap_$pair")
done
for name in $(nm --undefined-only --quiet "$("${compiler[@]}" -print-file-name=libmicrohttpd.a)" |
	grep -o 'gnutls_.*' | sort -u); do
	case $name in
	gnutls_global_init | gnutls_global_deinit) replacements+=("-Wl,--defsym=$name=do_nothing") ;;
	*) replacements+=("-Wl,--defsym=$name=never_called") ;;
	esac
done

# Position independent, so that its addresses are random. The warnings that are dropped are about
# the loading that self_contained.c rules out.
LC_ALL=C "${compiler[@]}" -static-pie -s -Wl,--gc-sections,-z,relro,-z,now,-Map="$out/map" \
	"${replacements[@]}" "$@" -o "$out/waitwho" 2>&1 |
	sed '/: in function .*:$/{N;/in statically linked applications/d}
		/in statically linked applications/d; /does not take linker garbage collection/d' >&2

grep -oE '^[^ (]+\.a\(' "$out/map" | sed 's|.*/||; s/($//' | sort -u >"$out/archives"
rm "$out/map"
(cd "$out" && sha256sum waitwho >waitwho.sha256)
