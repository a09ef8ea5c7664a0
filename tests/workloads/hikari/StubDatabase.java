import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import javax.sql.DataSource;

/** Connections that do nothing, since Debian's H2 does not load on Java 8. */
final class StubDatabase {
    private StubDatabase() {}

    static DataSource dataSource() {
        return stub(DataSource.class);
    }

    private static <T> T stub(Class<T> type) {
        return type.cast(Proxy.newProxyInstance(StubDatabase.class.getClassLoader(),
                new Class<?>[] {type}, (proxy, method, arguments) -> answer(method)));
    }

    private static Object answer(Method method) {
        Class<?> type = method.getReturnType();
        if (type == Connection.class) {
            return stub(Connection.class);
        }
        if (type == boolean.class) {
            return method.getName().equals("isValid") || method.getName().equals("getAutoCommit");
        }
        return type == int.class ? Integer.valueOf(0) : null;
    }
}
