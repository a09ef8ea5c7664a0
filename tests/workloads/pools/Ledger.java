import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.DoubleAdder;

/**
 * Six threads share two of HikariCP's connections, and sleep while they have one.
 *
 * <p>`roomy` has a connection for each. With `field`, all are kept where no frame refers to them,
 * and every worker of an executor waits for one.
 */
final class Ledger {
    private static final int BORROWERS = 6;
    private static final int HOLD_MILLISECONDS = 30;

    private static final List<Connection> kept = new ArrayList<>();
    private static final DoubleAdder waited = new DoubleAdder();
    private static HikariDataSource pool;

    private Ledger() {}

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "roomy field");
        int size = Workload.hasWord("roomy") ? BORROWERS : 2;
        open(size);
        if (Workload.hasWord("field")) {
            Workload.spawn("importer", Ledger::importRows);
            ExecutorService executor = Executors.newFixedThreadPool(2);
            for (int i = 0; i < 4; i++) {
                executor.submit(Ledger::post);
            }
            Workload.hang("size", size);
        }
        for (Connection connection : kept) {
            connection.close();
        }
        kept.clear();
        Workload.start();
        Workload.joinAll(Workload.spawnMany("borrower", BORROWERS, Ledger::takeTurns));
        Workload.finish("size", size, "wait_seconds", waited.sum());
    }

    /** Takes every connection, so that none is still to be made when the clock starts. */
    private static void open(int size) throws SQLException {
        HikariConfig config = new HikariConfig();
        config.setDataSource(StubDatabase.dataSource());
        config.setMaximumPoolSize(size);
        config.setConnectionTimeout(600_000);
        pool = new HikariDataSource(config);
        while (kept.size() < size) {
            kept.add(pool.getConnection());
        }
    }

    private static void takeTurns() throws SQLException, InterruptedException {
        while (Workload.running()) {
            waited.add(post());
            // Or the thread that gave a connection back would take it again at once.
            Thread.sleep(5);
        }
    }

    /** Returns how long it waited for its connection. */
    private static double post() throws SQLException, InterruptedException {
        double askedAt = Workload.now();
        try (Connection connection = pool.getConnection()) {
            double gotAt = Workload.now();
            Thread.sleep(HOLD_MILLISECONDS);
            connection.commit();
            return gotAt - askedAt;
        }
    }

    /** A thread at work, which might have the connections for all that its frames tell. */
    private static void importRows() throws IOException {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket silent = new ServerSocket(0, 1, loopback);
                Socket socket = new Socket(loopback, silent.getLocalPort())) {
            socket.getInputStream().read();
        }
    }
}
