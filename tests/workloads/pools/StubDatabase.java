import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.Statement;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.sql.DataSource;

/** Connections that do nothing, since Debian's H2 does not load on Java 8. */
final class StubDatabase {
    private StubDatabase() {}

    static DataSource dataSource() {
        return stub(DataSource.class);
    }

    private static <T> T stub(Class<T> type) {
        AtomicBoolean autoCommit = new AtomicBoolean(true);
        InvocationHandler handler = (proxy, method, arguments) -> {
            if (method.getName().equals("setAutoCommit")) {
                autoCommit.set((Boolean) arguments[0]);
            }
            return method.getName().equals("getAutoCommit") ? autoCommit.get() : answer(method);
        };
        return type.cast(Proxy.newProxyInstance(
                StubDatabase.class.getClassLoader(), new Class<?>[] {type}, handler));
    }

    private static Object answer(Method method) {
        Class<?> type = method.getReturnType();
        if (type == Connection.class || type == Statement.class) {
            return stub(type);
        }
        if (type == boolean.class) {
            return method.getName().equals("isValid");
        }
        return type == int.class ? Integer.valueOf(0) : null;
    }
}
