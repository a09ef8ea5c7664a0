import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A long wait in a real JVM, which then overwrites its own objects: the lock's queue never ends,
 * and the holder's name claims to be 2 GiB long. Run it with a heap that needs no collection.
 */
final class Corrupt {
    private static final ReentrantLock lock = new ReentrantLock();
    private static Object unsafe;

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "");
        Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        unsafe = instance.get(null);

        Thread holder = Workload.spawn(new String("holder".toCharArray()), () -> {
            lock.lock();
            Workload.sleepFor(3600);
        });
        while (!lock.isLocked()) {
            Workload.sleepFor(0.01);
        }
        Workload.spawn("waiter", lock::lock);
        while (!lock.hasQueuedThreads()) {
            Workload.sleepFor(0.01);
        }
        Workload.sleepFor(0.1);

        Object queue = get(lock, ReentrantLock.class, "sync");
        Object head = get(queue, AbstractQueuedSynchronizer.class, "head");
        Object tail = get(queue, AbstractQueuedSynchronizer.class, "tail");
        Class<?> parent = tail.getClass().getSuperclass();
        Class<?> node = parent == Object.class ? tail.getClass() : parent;
        call("putObject", tail, offset(node, "next"), head);
        call("putObject", head, offset(node, "prev"), tail);

        long length = (Integer) call("arrayBaseOffset", byte[].class) - Integer.BYTES;
        call("putInt", get(holder.getName(), String.class, "value"), length, Integer.MAX_VALUE);
        Workload.hang();
    }

    private static Object offset(Class<?> type, String field) throws Exception {
        return call("objectFieldOffset", type.getDeclaredField(field));
    }

    private static Object get(Object object, Class<?> type, String field) throws Exception {
        return call("getObject", object, offset(type, field));
    }

    /** By reflection, since javac has no switch for its warning about sun.misc. */
    private static Object call(String name, Object... arguments) throws Exception {
        for (Method method : unsafe.getClass().getMethods()) {
            if (method.getName().equals(name) && method.getParameterCount() == arguments.length) {
                return method.invoke(unsafe, arguments);
            }
        }
        throw new NoSuchMethodException(name);
    }
}
