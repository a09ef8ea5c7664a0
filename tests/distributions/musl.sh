#!/bin/bash
# musl.sh ruby|python SOURCE ROOT
# Builds the interpreter for musl, with its shared library, and copies it stripped into ROOT.
# To save time it is not optimised, and has no extension modules.
set -euo pipefail

root=$(realpath -m "$3")
cd "$2"
mkdir -p "$root"/usr/{bin,lib}
trap 'tail -n 30 build.log >&2' ERR
# The top make's variables, such as BUILD, are not for these makefiles.
unset MAKEFLAGS

configure=(./configure --prefix=/usr --enable-shared "CC=${MUSL_CC:-musl-gcc}")

case $1 in
ruby)
	{
		"${configure[@]}" --without-baseruby --disable-jit-support --disable-dtrace \
			--disable-rubygems --without-gmp optflags=-O0 debugflags=-g0 warnflags=-w
		make ruby
	} >build.log 2>&1
	strip -o "$root/usr/lib/libruby.so.3.1" libruby.so.3.1
	strip -o "$root/usr/bin/ruby" ruby
	;;
python)
	{
		# It refuses a triplet other than the one that the compiler gives, which is glibc's.
		"${configure[@]}" --build=x86_64-linux-gnu --with-pkg-config=no \
			OPT='-O0 -DNDEBUG -fwrapv'
		make python
	} >build.log 2>&1
	rm -rf "$root/usr/lib/python3.11"
	mkdir -p "$root/usr/lib/python3.11/lib-dynload"
	cp -r Lib/*.py Lib/{collections,encodings} "$root/usr/lib/python3.11"
	strip -o "$root/usr/lib/libpython3.11.so.1.0" libpython3.11.so.1.0
	strip -o "$root/usr/bin/python3" python
	;;
esac
