import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;

/**
 * Tomcat with more workers than connections to the database at JDBC_URL, whose requests all change
 * one row. LOCK_TIMEOUT is in seconds.
 */
final class TomcatBank extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final HikariDataSource POOL = new HikariDataSource();

    public static void main(String[] arguments) throws Exception {
        String url = System.getenv("JDBC_URL");
        String timeout = System.getenv("LOCK_TIMEOUT");
        POOL.setJdbcUrl(url);
        POOL.setMaximumPoolSize(4);
        POOL.setInitializationFailTimeout(-1);
        if (timeout != null) {
            POOL.setConnectionInitSql(url.startsWith("jdbc:postgresql")
                            ? "SET lock_timeout = '" + timeout + "s'"
                            : "SET innodb_lock_wait_timeout = " + timeout);
        }
        TomcatGateway.serve(new TomcatBank(), 10);
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        try (Connection connection = POOL.getConnection()) {
            connection.setAutoCommit(false);
            if (request.getRequestURI().equals("/withdraw")) {
                withdraw(connection);
            } else {
                deposit(connection);
            }
            connection.commit();
        } catch (SQLException e) {
            response.setStatus(HttpServletResponse.SC_SERVICE_UNAVAILABLE);
        }
    }

    private static void deposit(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute("UPDATE accounts SET balance = balance + 10 WHERE id = 1");
        }
    }

    private static void withdraw(Connection connection) throws IOException, SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute("UPDATE accounts SET balance = balance - 10 WHERE id = 1");
        }
        Upstream.fetch("/silent");
    }
}
