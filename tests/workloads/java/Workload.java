import java.lang.management.ManagementFactory;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/**
 * What every Java workload shares. The protocol is that of the C ones (see workload.h), but the
 * gate opens on SIGWINCH, since HotSpot 8 keeps SIGUSR1 for itself.
 */
final class Workload {
    /** The code of a thread. If it throws, the process exits. */
    interface Body {
        void run() throws Exception;
    }

    private static final int GATE_SECONDS = 60;
    private static final List<String> words = new ArrayList<>();
    private static double duration = 10;
    private static volatile double deadline = Double.POSITIVE_INFINITY;

    private Workload() {}

    /** Exits with status 2 on a word that is not in the space-separated list `known`. */
    static void init(String[] arguments, String known) {
        for (String argument : arguments) {
            if (argument.matches("[0-9.]+")) {
                duration = Double.parseDouble(argument);
            } else if (Arrays.asList(known.split(" ")).contains(argument)) {
                words.add(argument);
            } else {
                System.err.println("arguments: [WORD...] [SECONDS]\nwords: " + known);
                System.exit(2);
            }
        }
    }

    static boolean hasWord(String word) {
        return words.contains(word);
    }

    /** Seconds on CLOCK_MONOTONIC. */
    static double now() {
        return System.nanoTime() / 1e9;
    }

    /** Also true before the clock starts. */
    static boolean running() {
        return now() < deadline;
    }

    static double timeLeft() {
        return Math.max(deadline - now(), 0);
    }

    static void sleepFor(double seconds) {
        try {
            TimeUnit.NANOSECONDS.sleep((long) (seconds * 1e9));
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Starts a daemon thread. */
    static Thread spawn(String name, Body body) {
        Thread thread = new Thread(orExit(body), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Starts threads named "PREFIX-1" to "PREFIX-COUNT". */
    static List<Thread> spawnMany(String prefix, int count, Body body) {
        List<Thread> threads = new ArrayList<>();
        for (int number = 1; number <= count; number++) {
            threads.add(spawn(prefix + "-" + number, body));
        }
        return threads;
    }

    /** Starts a virtual thread, which needs Java 21. */
    static Thread spawnVirtual(String name, Body body) throws ReflectiveOperationException {
        Class<?> type = Class.forName("java.lang.Thread$Builder");
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        type.getMethod("name", String.class).invoke(builder, name);
        return (Thread) type.getMethod("start", Runnable.class).invoke(builder, orExit(body));
    }

    static void awaitBlocked(Thread thread) {
        while (thread.getState() == Thread.State.RUNNABLE) {
            sleepFor(0.005);
        }
    }

    static void joinAll(Collection<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }

    /** Prints the ready line, waits at the gate if there is one, and starts the clock. */
    static void start() throws ReflectiveOperationException, InterruptedException {
        CountDownLatch gate = new CountDownLatch(0);
        if (System.getenv("WORKLOAD_GATED") != null) {
            gate = new CountDownLatch(1);
            openOnSignal(gate);
        }
        printReady();
        gate.await(GATE_SECONDS, TimeUnit.SECONDS);
        deadline = now() + duration;
    }

    /** Prints the truth, given as keys and values in turn, and exits. */
    static void finish(Object... truth) {
        System.out.println(json(map(truth)));
        Runtime.getRuntime().halt(0);
    }

    /** Lets the threads block, prints the ready line and the truth, and exits when time is up. */
    static void hang(Object... truth) {
        sleepFor(0.3);
        Map<Object, Object> all = map(truth);
        all.put("blocked_at", now());
        printReady();
        System.out.println(json(all));
        sleepFor(duration);
        Runtime.getRuntime().halt(0);
    }

    /** A map of keys and values in turn. */
    static Map<Object, Object> map(Object... pairs) {
        Map<Object, Object> map = new LinkedHashMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            map.put(pairs[i], pairs[i + 1]);
        }
        return map;
    }

    private static String json(Object value) {
        if (value instanceof Map) {
            StringJoiner out = new StringJoiner(",", "{", "}");
            ((Map<?, ?>) value).forEach((k, v) -> out.add(json(k.toString()) + ":" + json(v)));
            return out.toString();
        }
        if (value instanceof Collection) {
            StringJoiner out = new StringJoiner(",", "[", "]");
            ((Collection<?>) value).forEach(element -> out.add(json(element)));
            return out.toString();
        }
        return value instanceof String ? quote((String) value) : String.valueOf(value);
    }

    private static String quote(String text) {
        StringBuilder out = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            boolean plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
            out.append(plain ? String.valueOf(c) : String.format("\\u%04x", (int) c));
        }
        return out.append('"').toString();
    }

    private static Runnable orExit(Body body) {
        return () -> {
            try {
                body.run();
            } catch (Exception | Error e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        };
    }

    private static void printReady() {
        String pidAtHost = ManagementFactory.getRuntimeMXBean().getName();
        System.out.println("ready " + pidAtHost.split("@")[0]);
    }

    /** By reflection, since javac has no switch for its warning about sun.misc. */
    private static void openOnSignal(CountDownLatch gate) throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handler = Class.forName("sun.misc.SignalHandler");
        InvocationHandler open = (proxy, method, arguments) -> {
            gate.countDown();
            return null;
        };
        Object proxy = Proxy.newProxyInstance(
                Workload.class.getClassLoader(), new Class<?>[] {handler}, open);
        signal.getMethod("handle", signal, handler)
                .invoke(null, signal.getConstructor(String.class).newInstance("WINCH"), proxy);
    }
}
