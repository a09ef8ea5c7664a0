/* To add one, see docs/internals/servers.md. */
#include "runtime/jvm/pool_kinds.h"

/* Tomcat has a copy of commons-pool under a package of its own. */
#define COMMONS_POOL "org.apache.*.pool?.impl."
#define COMMONS_ENTRIES                                                                \
	{                                                                              \
		"allObjects", true, "state.ordinal", "borrowedCount", .lent = "object" \
	}
#define HTTP_PARTS                                                                             \
	.map = "routeToPool", .size = "max", .sizes = "maxPerRoute", .total_size = "maxTotal", \
	.total_in_use = "leased.map.size"
#define HTTP_ENTRIES                                            \
	{                                                       \
		"leased", .loan = "updated", .is_wrapped = true \
	}

const struct pool_kind POOL_KINDS[] = {
	{"HikariCP", "com.zaxxer.hikari.pool.HikariPool", .label = "poolName",
	 .size = "config.maxPoolSize",
	 .entries = {"connectionBag.sharedList.array", .state = "state", "lastAccessed",
		     "connection", true}},

	{"commons-pool", COMMONS_POOL "GenericObjectPool", .label = "factory", .size = "maxTotal",
	 .entries = COMMONS_ENTRIES},
	{"commons-pool", COMMONS_POOL "GenericKeyedObjectPool", .label = "factory",
	 .parts = {"poolMap", .total_size = "maxTotal", "numTotal.value"}, .size = "maxTotalPerKey",
	 .entries = COMMONS_ENTRIES},
	{"commons-pool", "org.apache.*.pool.impl.GenericObjectPool", .label = "_factory",
	 .size = "_maxActive", "_numActive"},

	{"Apache HttpClient", "org.apache.http.pool.AbstractConnPool", .parts = {HTTP_PARTS},
	 .size = "defaultMaxPerRoute", .entries = HTTP_ENTRIES},
	{"Apache HttpClient",
	 "org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManager$*", "this$0.pool",
	 .parts = {HTTP_PARTS, .route = "val$route"}, .size = "defaultMaxPerRoute",
	 .entries = HTTP_ENTRIES},

	{"Tomcat JDBC", "org.apache.tomcat.jdbc.pool.ConnectionPool",
	 .size = "poolProperties.maxActive", "size.value"},
	{"c3p0", "com.mchange.v2.resourcepool.BasicResourcePool", .size = "max", "managed.size"},
	{"Druid", "com.alibaba.druid.pool.DruidDataSource", .label = "name", .size = "maxActive",
	 "activeCount"},
	{0},
};
