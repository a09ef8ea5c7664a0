import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;

/**
 * Each of 70 of HikariCP's pools has lent its one connection, and a thread of the pool's own name
 * waits for it. `countless` has 1,100 such pools, and `huge` one pool of 1,100 connections.
 */
final class Tenants {
    private static final int MANY = 1100;

    private static final List<Connection> kept = new ArrayList<>();
    private static final ScheduledExecutorService housekeeper = Executors.newScheduledThreadPool(1);

    private Tenants() {}

    public static void main(String[] arguments) throws SQLException {
        Workload.init(arguments, "countless huge");
        int size = Workload.hasWord("huge") ? MANY : 1;
        int pools = Workload.hasWord("huge") ? 1 : Workload.hasWord("countless") ? MANY : 70;
        for (int number = 0; number < pools; number++) {
            HikariDataSource pool = drain("tenant-" + number, size);
            Workload.spawn(pool.getPoolName(), pool::getConnection);
        }
        Workload.hang("size", size);
    }

    private static HikariDataSource drain(String name, int size) throws SQLException {
        HikariConfig config = new HikariConfig();
        config.setPoolName(name);
        config.setDataSource(StubDatabase.dataSource());
        config.setScheduledExecutor(housekeeper);
        config.setMaximumPoolSize(size);
        config.setConnectionTimeout(600_000);
        HikariDataSource pool = new HikariDataSource(config);
        for (int i = 0; i < size; i++) {
            kept.add(pool.getConnection());
        }
        return pool;
    }
}
