/* Keeps the static file from using anything of the host's libraries. link.sh adds it. */
#include <glib.h>
#include <nss.h>
#include <stdlib.h>

/* These two sources are part of glibc. Any other in nsswitch.conf is a library of the host's. */
__attribute__((constructor)) static void use_builtin_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files dns");
}

/* In place of dlopen. A module of iconv's or OpenSSL's would bring a second, different glibc. */
void *load_nothing(void)
{
	return NULL;
}

/* In place of GLib's g_get_charset, or $CHARSET would have it ask for such a module. */
gboolean always_utf8(const char **charset)
{
	if (charset)
		*charset = "UTF-8";
	return TRUE;
}

/* In place of the two functions of GnuTLS that libmicrohttpd calls even for plain HTTP. */
int do_nothing(void)
{
	return 0;
}

/* In place of the others. */
void never_called(void)
{
	abort();
}
