import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;

/**
 * Threads wait for a monitor whose holder sleeps. Each has a pooled connection, and is named for
 * the library and for whether that is in a transaction.
 */
final class Transfers {
    private static final Object rates = new Object();

    private Transfers() {}

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "");
        DataSource hikari = Library.hikari(3);
        DataSource dbcp = Library.dbcp(3);
        Thread keeper = Workload.spawn("keeper", Transfers::readRates);
        Workload.awaitBlocked(keeper);
        start("hikari-open", () -> transfer(hikari, true, false));
        start("hikari-committed", () -> transfer(hikari, true, true));
        start("hikari-automatic", () -> transfer(hikari, false, false));
        start("dbcp-open", () -> transfer(dbcp, true, false));
        start("dbcp-automatic", () -> transfer(dbcp, false, false));
        Workload.hang();
    }

    private static void start(String name, Workload.Body body) {
        Thread thread = Workload.spawn(name, body);
        while (thread.getState() != Thread.State.BLOCKED) {
            Workload.sleepFor(0.005);
        }
    }

    private static void transfer(DataSource pool, boolean isManual, boolean commits)
            throws SQLException {
        try (Connection connection = pool.getConnection()) {
            connection.setAutoCommit(!isManual);
            connection.createStatement().executeUpdate("UPDATE accounts SET total = 0");
            if (commits) {
                connection.commit();
            }
            readRates();
        }
    }

    private static void readRates() {
        synchronized (rates) {
            Workload.sleepFor(3600);
        }
    }
}
