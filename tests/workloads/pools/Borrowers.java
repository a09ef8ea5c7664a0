import java.util.Map;
import java.util.concurrent.CountDownLatch;

/**
 * A thread waits for each library's pool of two, whose holders sleep. With "leaked", the holders
 * have dropped their connections, and a collection moves the pools. "roomy" is healthy: two
 * threads keep using each pool.
 */
final class Borrowers {
    private static final int SIZE = 2;
    private static final double FOR_EVER = 3600;

    private Borrowers() {}

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "leaked roomy");
        int first = Library.serve();
        int second = Library.serve();
        for (Map.Entry<String, Library> each : Library.all(SIZE, first, second).entrySet()) {
            Library library = each.getValue();
            CountDownLatch taken = new CountDownLatch(SIZE);
            Workload.spawnMany(each.getKey() + "-holder", SIZE, () -> hold(library, taken));
            taken.await();
            if (!Workload.hasWord("roomy")) {
                Workload.awaitBlocked(Workload.spawn(each.getKey(), () -> ask(library)));
            }
        }
        if (Workload.hasWord("leaked")) {
            Workload.spawn("collector", () -> {
                Workload.sleepFor(2);
                System.gc();
            });
        }
        Workload.hang("size", SIZE, "http4", first, "http5", second);
    }

    private static void hold(Library library, CountDownLatch taken) throws Exception {
        do {
            AutoCloseable connection = library.borrow();
            taken.countDown();
            if (Workload.hasWord("leaked")) {
                return;
            }
            Workload.sleepFor(Workload.hasWord("roomy") ? 0.3 : FOR_EVER);
            connection.close();
        } while (true);
    }

    private static void ask(Library library) throws Exception {
        library.borrow().close();
    }
}
