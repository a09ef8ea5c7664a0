import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/**
 * Threads that reach one monitor by many kinds of frame, and block there. Each first makes the same
 * calls often enough to have them compiled. The truth is each one's own stack trace.
 *
 * <p>"virtual" adds virtual threads. The monitor's holder waits in a JNI library.
 */
final class Frames {
    private static final int WARM_UP_CALLS = 3000;
    private static final int DEPTH = 3000;
    private static final Object contended = new Object();
    private static final Map<String, Throwable> traces = new ConcurrentHashMap<>();
    private static final Map<String, Object> monitors = new ConcurrentHashMap<>();
    private static final ThreadLocal<Object> lock = ThreadLocal.withInitial(Object::new);
    private static final MethodHandle HANDLE = findHandle();
    private static final List<Thread> waiters = new ArrayList<>();
    private static Step step = new Step();
    private static volatile int calls;

    private static native void callBack(Runnable runnable);

    private static native void useDevice();

    private static native void pollDevice();

    private static void note(Throwable trace, Object monitor) {
        traces.put(Thread.currentThread().getName(), trace);
        monitors.put(Thread.currentThread().getName(), monitor);
    }

    static void block() {
        Object monitor = lock.get();
        note(new Throwable(), monitor);
        synchronized (monitor) {
            calls++;
        }
    }

    static void inner() {
        block();
    }

    static void outer() {
        calls++;
        inner();
    }

    static void größe_𝒳() {
        Collections.singletonList(1).forEach(item -> outer());
    }

    static void recurse(int depth) {
        if (depth == 0) {
            block();
        } else {
            recurse(depth - 1);
        }
    }

    static void throughHandle() {
        try {
            HANDLE.invokeExact();
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    /** Compiled on the promise that Step has no subclass, which main then breaks. */
    static void speculate() {
        step.take();
    }

    static class Step {
        void take() {
            outer();
        }
    }

    static final class OtherStep extends Step {
        @Override
        void take() {}
    }

    static final class Initialised {
        static {
            outer();
        }

        static void touch() {}
    }

    /** Loaded with its method and its source file renamed. */
    public static final class Renamed implements Runnable {
        private final Runnable next;

        public Renamed(Runnable next) {
            this.next = next;
        }

        @Override
        public void run() {
            placeholder_for_a_name();
        }

        private void placeholder_for_a_name() {
            next.run();
        }
    }

    static final class Loader extends ClassLoader {
        /** Defines a class anew. `changes` are pairs of texts of the same length. */
        Class<?> define(String name, String... changes) throws IOException {
            ByteArrayOutputStream file = new ByteArrayOutputStream();
            try (InputStream in = getSystemResourceAsStream(name + ".class")) {
                byte[] buffer = new byte[4096];
                for (int count; (count = in.read(buffer)) > 0;) {
                    file.write(buffer, 0, count);
                }
            }
            String text = new String(file.toByteArray(), StandardCharsets.ISO_8859_1);
            for (int i = 0; i < changes.length; i += 2) {
                text = text.replace(changes[i], changes[i + 1]);
            }
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    private static MethodHandle findHandle() {
        try {
            return MethodHandles.lookup().findStatic(
                    Frames.class, "outer", MethodType.methodType(void.class));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Workload.Body renamed(String method) throws Exception {
        Class<?> type = new Loader().define("Frames$Renamed", "placeholder_for_a_name", method,
                "Frames.java", "a \"b\";\\.src");
        Runnable runnable = (Runnable) type.getConstructor(Runnable.class)
                                    .newInstance((Runnable) Frames::outer);
        return runnable::run;
    }

    private static Workload.Body warmed(int times, Workload.Body body) {
        return () -> {
            Object own = lock.get();
            for (int left = times; left >= 0; left--) {
                lock.set(new Object[] {contended, own}[Integer.signum(left)]);
                body.run();
            }
        };
    }

    private static void start(String name, int warmUp, Workload.Body body) {
        waiters.add(Workload.spawn(name, warmed(warmUp, body)));
    }

    private static void startVirtual() throws ReflectiveOperationException {
        // A native frame keeps a blocked thread on its carrier in every JDK.
        waiters.add(Workload.spawnVirtual("pinned", warmed(0, () -> callBack(Frames::outer))));
        waiters.add(Workload.spawnVirtual("resumed", warmed(0, () -> resume(100))));
    }

    /** After a sleep, the outer frames stay in the heap until they are returned to. */
    private static void resume(int depth) throws InterruptedException {
        if (depth > 0) {
            resume(depth - 1);
            return;
        }
        Thread.sleep(10);
        callBack(Frames::outer);
    }

    /** A Throwable's trace leaves out hidden frames; the thread's has the line that waits. */
    private static List<Object> describe(Thread waiter) {
        StackTraceElement[] trace = traces.get(waiter.getName()).getStackTrace();
        trace[0] = waiter.getStackTrace()[0];
        List<Object> frames = new ArrayList<>();
        for (StackTraceElement frame : trace) {
            frames.add(Workload.map("function", frame.getClassName() + "." + frame.getMethodName(),
                    "path", frame.getFileName(), "line", Math.max(frame.getLineNumber(), 0)));
        }
        return frames;
    }

    private static boolean isWaiting(Thread waiter) {
        return monitors.get(waiter.getName()) == contended
                && waiter.getState() == Thread.State.BLOCKED;
    }

    private static void hold(CountDownLatch held) {
        synchronized (contended) {
            held.countDown();
            useDevice();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "virtual");
        System.load(System.getProperty("java.class.path") + "/libframes.so");
        CountDownLatch held = new CountDownLatch(1);
        Workload.spawn("holder", () -> hold(held));
        held.await();
        Workload.spawn("poller", Frames::pollDevice);

        start("inlined", WARM_UP_CALLS, Frames::outer);
        start("lambda", WARM_UP_CALLS, Frames::größe_𝒳);
        start("handle", WARM_UP_CALLS, Frames::throughHandle);
        start("jni", WARM_UP_CALLS, () -> callBack(Frames::outer));
        start("deoptimised", WARM_UP_CALLS, Frames::speculate);
        start("reflection", 0, () -> Frames.class.getDeclaredMethod("outer").invoke(null));
        start("initialiser", 0, Initialised::touch);
        // A monitor's first waiter keeps waking, and a stack that moves is cut short.
        while (waiters.stream().noneMatch(Frames::isWaiting)) {
            Workload.sleepFor(0.02);
        }
        start("deep", 3, () -> recurse(DEPTH));
        start("hostile", 0, renamed("a \"b\" \u001b(31m\n%s%n\\ {xy}"));
        if (Workload.hasWord("virtual")) {
            startVirtual();
        }
        for (Thread waiter : waiters) {
            while (!isWaiting(waiter)) {
                Workload.sleepFor(0.02);
            }
        }
        step = (Step) Class.forName("Frames$OtherStep").getDeclaredConstructor().newInstance();

        Map<Object, Object> described = Workload.map();
        waiters.forEach(waiter -> described.put(waiter.getName(), describe(waiter)));
        Workload.hang("traces", described);
    }
}
