import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * Semaphores of two permits. "stuck": one has leaked its permits, and the holders of another, which
 * a class of its own wraps, sleep for ever. "busy": six threads take turns.
 *
 * <p>"signals" is healthy: idle workers wait for permits that a producer releases, and two loops
 * wait for room to start tasks. So is "turns", where workers wait for their turn to wait for work.
 */
final class Permits {
    private static final int SIZE = 2;
    private static final Semaphore exports = new Semaphore(SIZE, true);
    private static final Semaphore jobs = new Semaphore(0);
    private static final Semaphore changes = new Semaphore(1);
    private static final Semaphore turn = new Semaphore(1);
    private static final Semaphore inFlight = new Semaphore(SIZE);

    static final class Gate {
        private final Semaphore places = new Semaphore(SIZE);

        void enter() throws InterruptedException {
            places.tryAcquire(1, TimeUnit.HOURS);
        }

        void leave() {
            places.release();
        }
    }

    static final class Buffer {
        private final Semaphore room = new Semaphore(SIZE);
        private final Semaphore items = new Semaphore(0);

        void put() throws InterruptedException {
            room.acquire();
            items.release();
        }

        void take() throws InterruptedException {
            items.acquire();
            room.release();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "stuck busy signals turns");
        if (Workload.hasWord("stuck")) {
            Gate gate = new Gate();
            for (int i = 1; i <= SIZE; i++) {
                export(-1);
                Workload.awaitBlocked(Workload.spawn("guest-" + i, () -> visit(gate)));
            }
            Workload.awaitBlocked(Workload.spawn("latecomer", () -> visit(gate)));
            Workload.awaitBlocked(Workload.spawn("exporter", () -> export(0)));
        } else if (Workload.hasWord("busy")) {
            repeat("borrower", 6, () -> export(0.05));
        } else if (Workload.hasWord("turns")) {
            BlockingQueue<Object> queue = new ArrayBlockingQueue<>(1);
            repeat("worker", 4, () -> takeInTurn(queue));
        } else {
            signal();
        }
        Workload.hang("size", SIZE);
    }

    private static void repeat(String name, int count, Workload.Body body) {
        Workload.spawnMany(name, count, () -> {
            while (true) {
                body.run();
            }
        });
    }

    private static void signal() {
        Buffer buffer = new Buffer();
        Semaphore ready = new Semaphore(0);
        Semaphore done = new Semaphore(0);
        repeat("worker", 4, () -> {
            jobs.acquire();
            Workload.sleepFor(0.1);
        });
        repeat("refresher", 1, () -> changes.acquire());
        ExecutorService executor = Executors.newCachedThreadPool();
        repeat("submitter", 1, () -> submitIfRoom(executor));
        Workload.spawn("feeder", () -> feed(executor));
        repeat("consumer", 4, buffer::take);
        repeat("helper", 4, () -> {
            ready.acquire();
            done.release();
        });
        repeat("producer", 1, () -> {
            Workload.sleepFor(0.2);
            jobs.release();
            buffer.put();
        });
    }

    private static void submitIfRoom(ExecutorService executor) throws InterruptedException {
        inFlight.acquire();
        try {
            executor.submit(() -> runTask(inFlight));
        } catch (RejectedExecutionException refusal) {
            inFlight.release();
        }
    }

    private static void feed(ExecutorService executor) throws InterruptedException {
        Semaphore room = new Semaphore(SIZE);
        while (true) {
            room.acquire();
            if (executor.isShutdown()) {
                room.release();
                return;
            }
            executor.submit(() -> runTask(room));
        }
    }

    private static Void runTask(Semaphore permits) throws InterruptedException {
        Workload.sleepFor(0.5);
        permits.release();
        return null;
    }

    private static void export(double seconds) throws InterruptedException {
        exports.acquire();
        if (seconds < 0) {
            return;
        }
        Workload.sleepFor(seconds);
        exports.release();
    }

    private static void visit(Gate gate) throws InterruptedException {
        gate.enter();
        try {
            Workload.sleepFor(3600);
        } finally {
            gate.leave();
        }
    }

    private static void takeInTurn(BlockingQueue<Object> queue) throws InterruptedException {
        turn.acquire();
        queue.take();
        turn.release();
    }
}
