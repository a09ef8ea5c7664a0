import java.io.IOException;
import java.nio.channels.Selector;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Holders that wait on a queue or in a select, as a pool's leader would, in the function in which
 * others ask for their locks.
 *
 * <p>"hung" has three hangs: threads that come only once, workers behind a cache's loader, and a
 * pinger that a long select shuts out. In "brief", which is healthy, that select ends often.
 * "late" cannot be told: workers in a loop came one by one, well after the holder.
 */
final class Replies {
    private static final BlockingQueue<Object> replies = new LinkedBlockingQueue<>();
    private static final Map<String, Object> prices = new ConcurrentHashMap<>();

    static final class Line {
        synchronized void ask() {
            awaitReply();
        }
    }

    static final class Link {
        private final Selector selector;

        Link() throws IOException {
            selector = Selector.open();
        }

        synchronized void exchange(long milliseconds) throws IOException {
            selector.select(milliseconds);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "hung brief late");
        Line line = new Line();
        Link link = new Link();
        for (int i = 1; i <= 3; i++) {
            if (Workload.hasWord("hung")) {
                Workload.awaitBlocked(Workload.spawn("caller-" + i, line::ask));
                Workload.awaitBlocked(Workload.spawn("pricer-" + i, Replies::price));
            } else if (Workload.hasWord("late")) {
                Workload.awaitBlocked(Workload.spawn("worker-" + i, () -> keepAsking(line)));
                Workload.sleepFor(0.6);
            }
        }
        if (!Workload.hasWord("late")) {
            Workload.spawn("reader", () -> read(link));
            Workload.spawn("pinger", () -> ping(link));
        }
        Workload.hang();
    }

    private static Object awaitReply() {
        try {
            return replies.take();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void price() {
        while (true) {
            prices.computeIfAbsent("tea", key -> awaitReply());
        }
    }

    private static void keepAsking(Line line) {
        while (true) {
            line.ask();
        }
    }

    private static void read(Link link) throws IOException {
        while (true) {
            link.exchange(Workload.hasWord("brief") ? 300 : 3_600_000);
            Workload.sleepFor(0.01);
        }
    }

    private static void ping(Link link) throws IOException {
        while (true) {
            Workload.sleepFor(0.05);
            link.exchange(1);
        }
    }
}
