#include "runtime/jvm/roles.h"

#include <string.h>

/* The JDK, and the standard libraries of other languages that run on it. */
static const char RUNTIME_PACKAGES[] =
	"java javax jdk sun com.sun kotlin scala clojure groovy org.codehaus.groovy org.graalvm "
	"org.w3c.dom org.xml.sax ";

static const char LIBRARY_PACKAGES[] =
	"akka ch.qos.logback co.elastic com.alibaba.druid com.amazonaws com.arjuna com.azure "
	"com.codahale "
	"com.datastax com.fasterxml com.github.benmanes com.google.common com.google.gson "
	"com.google.inject com.google.protobuf com.hazelcast com.lmax com.mchange "
	"com.microsoft.sqlserver com.mongodb com.mysql com.newrelic com.rabbitmq com.zaxxer "
	"datadog feign freemarker io.dropwizard io.grpc io.helidon io.ktor io.lettuce "
	"io.micrometer io.micronaut io.netty io.opentelemetry io.prometheus io.quarkus "
	"io.reactivex io.smallrye io.undertow io.vertx jakarta javassist kotlinx net.bytebuddy "
	"net.sf okhttp3 okio oracle org.apache org.aspectj org.bouncycastle org.eclipse "
	"org.ehcache org.glassfish org.h2 org.hibernate org.hsqldb org.jboss org.jdbi "
	"org.jetbrains.exposed "
	"org.jooq org.junit org.mariadb org.mybatis org.postgresql org.quartz org.redisson "
	"org.slf4j "
	"org.springframework org.sqlite org.thymeleaf org.wildfly org.xnio reactor "
	"redis.clients software.amazon ";

/* Tomcat compiles the program's pages into this one. */
static const char OWN_PACKAGES[] = "org.apache.jsp ";

/* Frameworks generate these in the program's own packages. */
static const char *const PROXY_FRAME_RULES[] = {
	".$Proxy", "CGLIB$$", "ByGuice$$", "$ByteBuddy$", "$HibernateProxy$", "_$$_", NULL,
};

/* Each package in the list is followed by a space. */
static bool is_in(const char *name, const char *packages)
{
	for (size_t length; (length = strcspn(packages, " ")); packages += length + 1)
		if (!strncmp(name, packages, length) && name[length] == '.')
			return true;
	return false;
}

static bool is_proxy(const char *name)
{
	for (const char *const *mark = PROXY_FRAME_RULES; *mark; mark++)
		if (strstr(name, *mark))
			return true;
	return g_str_has_prefix(name, "$Proxy");
}

enum frame_role jvm_class_role(const char *name)
{
	if (is_in(name, OWN_PACKAGES))
		return FRAME_OWN;
	if (is_in(name, RUNTIME_PACKAGES))
		return FRAME_RUNTIME;
	return is_in(name, LIBRARY_PACKAGES) || is_proxy(name) ? FRAME_LIBRARY : FRAME_OWN;
}
