import java.util.Arrays;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Two thousand threads take turns on a few monitors, one of which has a slow holder. With "relay"
 * two threads do nothing but wake each other, and with "stuck" one then wants the other's lock.
 */
final class Throng {
    private static final int THREADS = 2000;
    private static final long STORM_NANOSECONDS = 3_000_000_000L;
    private static final Object[] shelves = new Object[16];

    private Throng() {}

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "relay stuck");
        Workload.start();
        if (Workload.hasWord("relay")) {
            relay();
        } else {
            crowd();
        }
        Workload.finish();
    }

    private static void crowd() throws InterruptedException {
        Arrays.setAll(shelves, i -> new Object());
        Workload.spawnMany("shopper", THREADS, Throng::shop);
        while (Workload.running()) {
            restock(shelves[0], 0.3);
            Workload.sleepFor(0.5);
        }
    }

    private static void shop() {
        for (long turn = System.nanoTime() % THREADS; Workload.running(); turn += 7) {
            Workload.sleepFor(0.05 + turn % 100 / 1000.0);
            restock(shelves[(int) (turn % shelves.length)], 0.001);
        }
    }

    private static void restock(Object shelf, double seconds) {
        synchronized (shelf) {
            Workload.sleepFor(seconds);
        }
    }

    private static void relay() throws InterruptedException {
        SynchronousQueue<Object> baton = new SynchronousQueue<>();
        ReentrantLock ledger = new ReentrantLock();
        long stuckAt = System.nanoTime() + STORM_NANOSECONDS;
        boolean getsStuck = Workload.hasWord("stuck");
        ledger.lock();
        Workload.spawn("runner", () -> {
            while (!getsStuck || System.nanoTime() < stuckAt) {
                baton.take();
            }
            ledger.lock();
        });
        while (Workload.running()) {
            baton.put(shelves);
        }
    }
}
