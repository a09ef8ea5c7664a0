import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The JDK's executors, with workers that wait.
 *
 * <p>All are stuck on a silent `socket`, on a `latch` with tasks queued behind them, on a `future`
 * that nobody completes, or on futures in their `own_queue`, which may be `scheduled`.
 *
 * <p>The healthy twins: endless `loops` that merely live in pools, a `cached` pool that can grow, a
 * pool with a `spare` worker, and a `busy` one that gets through a long queue of tasks, which
 * take 6 s if it is `slow`.
 */
final class Workers {
    private static final int WORKERS = 3;
    private static final int BACKLOG = 5;
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    /** The kernel completes its connections, and nobody accepts them. */
    private static ServerSocket silent;

    private Workers() {}

    public static void main(String[] arguments) throws Exception {
        Workload.init(
                arguments, "socket latch future own_queue scheduled loops cached spare busy slow");
        silent = new ServerSocket(0, 50, LOOPBACK);
        ExecutorService pool = Workload.hasWord("scheduled")
                ? Executors.newScheduledThreadPool(WORKERS, named("reports"))
                : fixed("reports", WORKERS);
        int queued = 0;
        if (Workload.hasWord("socket")) {
            occupy(pool, Workers::fetch);
        } else if (Workload.hasWord("latch")) {
            occupy(pool, Workers::awaitSignal);
            for (; queued < BACKLOG; queued++) {
                pool.submit(() -> "late");
            }
        } else if (Workload.hasWord("future")) {
            occupy(pool, Workers::awaitResult);
        } else if (Workload.hasWord("own_queue")) {
            occupy(pool, () -> split(pool));
            queued = WORKERS;
        } else if (Workload.hasWord("loops")) {
            occupy(fixed("consumer", WORKERS), Workers::consume);
            occupy(fixed("ticker", WORKERS), Workers::tick);
            occupy(fixed("acceptor", WORKERS), Workers::serve);
            occupy(fixed("subscriber", WORKERS), Workers::subscribe);
            occupy(fixed("follower", WORKERS), Workers::follow);
            ScheduledExecutorService pollers = Executors.newScheduledThreadPool(WORKERS);
            for (int i = 0; i < WORKERS; i++) {
                pollers.scheduleWithFixedDelay(Workers::longPoll, 0, 1, TimeUnit.SECONDS);
            }
        } else if (Workload.hasWord("cached")) {
            occupy(Executors.newCachedThreadPool(named("reports")), Workers::fetch);
        } else if (Workload.hasWord("spare")) {
            ExecutorService roomy = fixed("reports", WORKERS + 1);
            roomy.submit(() -> "starts the spare worker").get();
            occupy(roomy, Workers::fetch);
        } else if (Workload.hasWord("busy")) {
            for (; queued < 2000; queued++) {
                pool.execute(() -> Workload.sleepFor(Workload.hasWord("slow") ? 6 : 0.3));
            }
        }
        Workload.hang(
                "workers", WORKERS, "queued", queued, "peer", "127.0.0.1:" + silent.getLocalPort());
    }

    private static ThreadFactory named(String prefix) {
        AtomicInteger count = new AtomicInteger();
        return task -> new Thread(task, prefix + "-" + count.incrementAndGet());
    }

    private static ExecutorService fixed(String prefix, int size) {
        return Executors.newFixedThreadPool(size, named(prefix));
    }

    /** Gives WORKERS workers the task. None begins before all have it. */
    private static void occupy(ExecutorService pool, Workload.Body task)
            throws InterruptedException {
        CountDownLatch allTaken = new CountDownLatch(WORKERS);
        for (int i = 0; i < WORKERS; i++) {
            pool.submit(() -> runForEver(allTaken, task));
        }
        allTaken.await();
    }

    /** The pool would swallow an error, and a twin would be quiet for the wrong reason. */
    private static void runForEver(CountDownLatch allTaken, Workload.Body task) {
        try {
            allTaken.countDown();
            allTaken.await();
            task.run();
        } catch (Exception e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    private static void fetch() throws IOException {
        try (Socket socket = new Socket(LOOPBACK, silent.getLocalPort())) {
            socket.getInputStream().read();
        }
    }

    private static void awaitSignal() throws InterruptedException {
        new CountDownLatch(1).await();
    }

    private static void awaitResult() throws InterruptedException, ExecutionException {
        new CompletableFuture<String>().get();
    }

    private static void split(ExecutorService pool)
            throws InterruptedException, ExecutionException {
        pool.submit(() -> "part").get();
    }

    private static void consume() throws InterruptedException {
        BlockingQueue<String> messages = new LinkedBlockingQueue<>();
        while (true) {
            System.err.println(messages.take());
        }
    }

    private static void tick() throws InterruptedException {
        while (true) {
            Thread.sleep(600_000);
        }
    }

    private static void serve() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 50, LOOPBACK)) {
            while (true) {
                server.accept().close();
            }
        }
    }

    private static void follow() throws IOException {
        try (Socket socket = new Socket(LOOPBACK, silent.getLocalPort())) {
            new BufferedReader(new InputStreamReader(socket.getInputStream()))
                    .lines()
                    .forEach(System.err::println);
        }
    }

    private static void longPoll() {
        runForEver(new CountDownLatch(0), Workers::fetch);
    }

    private static void subscribe() throws IOException {
        try (Socket socket = new Socket(LOOPBACK, silent.getLocalPort())) {
            InputStream events = socket.getInputStream();
            int event;
            while ((event = events.read()) >= 0) {
                System.err.println(event);
            }
        }
    }
}
