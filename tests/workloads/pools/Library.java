import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.sql.DataSource;
import org.apache.commons.dbcp2.DataSourceConnectionFactory;
import org.apache.commons.dbcp2.PoolableConnection;
import org.apache.commons.dbcp2.PoolableConnectionFactory;
import org.apache.commons.dbcp2.PoolingDataSource;
import org.apache.commons.pool2.BaseKeyedPooledObjectFactory;
import org.apache.commons.pool2.BasePooledObjectFactory;
import org.apache.commons.pool2.PooledObject;
import org.apache.commons.pool2.impl.DefaultPooledObject;
import org.apache.commons.pool2.impl.GenericKeyedObjectPool;
import org.apache.commons.pool2.impl.GenericKeyedObjectPoolConfig;
import org.apache.commons.pool2.impl.GenericObjectPool;
import org.apache.commons.pool2.impl.GenericObjectPoolConfig;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManager;
import org.apache.http.client.methods.HttpGet;
import org.apache.http.impl.client.CloseableHttpClient;
import org.apache.http.impl.client.HttpClients;

/** Each library's pool, behind one way to borrow from it. */
interface Library {
    AutoCloseable borrow() throws Exception;

    /** What a plain pool lends as it is, with no wrapper. */
    final class Session implements AutoCloseable {
        Runnable giveBack;

        @Override
        public void close() {
            giveBack.run();
        }
    }

    final class Sessions extends BasePooledObjectFactory<Session> {
        @Override
        public Session create() {
            return new Session();
        }

        @Override
        public PooledObject<Session> wrap(Session session) {
            return new DefaultPooledObject<>(session);
        }
    }

    final class Shards extends BaseKeyedPooledObjectFactory<String, Session> {
        @Override
        public Session create(String shard) {
            return new Session();
        }

        @Override
        public PooledObject<Session> wrap(Session session) {
            return new DefaultPooledObject<>(session);
        }
    }

    /** By name. The HTTP clients ask `first` and `second`, which are ports. */
    static Map<String, Library> all(int size, int first, int second) {
        Map<String, Library> all = new LinkedHashMap<>();
        all.put("plain", plain(size));
        all.put("keyed", keyed(size));
        all.put("dbcp", dbcp(size)::getConnection);
        all.put("http4", http4(size, "http://127.0.0.1:" + first + "/"));
        // Debian's build of it does not run on Java 8.
        if (!System.getProperty("java.version").startsWith("1.8")) {
            all.put("http5", http5(size, "http://127.0.0.1:" + second + "/"));
        }
        return all;
    }

    static <T> GenericObjectPoolConfig<T> limit(int size) {
        GenericObjectPoolConfig<T> config = new GenericObjectPoolConfig<>();
        config.setMaxTotal(size);
        config.setJmxEnabled(false);
        return config;
    }

    static Library plain(int size) {
        GenericObjectPool<Session> pool = new GenericObjectPool<>(new Sessions(), limit(size));
        return () -> {
            Session session = pool.borrowObject();
            session.giveBack = () -> pool.returnObject(session);
            return session;
        };
    }

    static Library keyed(int size) {
        GenericKeyedObjectPoolConfig<Session> config = new GenericKeyedObjectPoolConfig<>();
        config.setMaxTotalPerKey(size);
        config.setJmxEnabled(false);
        GenericKeyedObjectPool<String, Session> pool =
                new GenericKeyedObjectPool<>(new Shards(), config);
        return () -> {
            pool.addObject("west");
            Session session = pool.borrowObject("east");
            session.giveBack = () -> pool.returnObject("east", session);
            return session;
        };
    }

    static DataSource dbcp(int size) {
        PoolableConnectionFactory factory = new PoolableConnectionFactory(
                new DataSourceConnectionFactory(StubDatabase.dataSource()), null);
        GenericObjectPool<PoolableConnection> pool = new GenericObjectPool<>(factory, limit(size));
        factory.setPool(pool);
        return new PoolingDataSource<>(pool);
    }

    static DataSource hikari(int size) {
        HikariDataSource pool = new HikariDataSource();
        pool.setDataSource(StubDatabase.dataSource());
        pool.setMaximumPoolSize(size);
        return pool;
    }

    static Library http4(int size, String url) {
        CloseableHttpClient client = HttpClients.custom().setMaxConnPerRoute(size).build();
        return () -> client.execute(new HttpGet(url));
    }

    static Library http5(int size, String url) {
        PoolingHttpClientConnectionManager pool = new PoolingHttpClientConnectionManager();
        pool.setDefaultMaxPerRoute(size);
        org.apache.hc.client5.http.classic.HttpClient client =
                org.apache.hc.client5.http.impl.classic.HttpClients.custom()
                        .setConnectionManager(pool)
                        .build();
        return ()
                       -> client.executeOpen(null,
                               new org.apache.hc.client5.http.classic.methods.HttpGet(url), null);
    }

    /** Returns its port. Each answer has a body, and so keeps its connection until it is closed. */
    static int serve() throws IOException {
        HttpServer server =
                HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(200, 1);
            exchange.getResponseBody().write('.');
            exchange.close();
        });
        server.start();
        return server.getAddress().getPort();
    }
}
