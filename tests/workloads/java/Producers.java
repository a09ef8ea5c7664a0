import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;

/**
 * Three producers fill a queue.
 *
 * <pre>
 *   dead     it has no consumer
 *   timeout  the same, but they give up after 0.7 s, and try again
 *   slow     the healthy twin: its consumer takes half a second for each
 * </pre>
 */
public class Producers {
    private static final BlockingQueue<String> queue = new ArrayBlockingQueue<>(2);

    static void enqueue() throws InterruptedException {
        if (Workload.hasWord("timeout"))
            queue.offer("mail", 700, TimeUnit.MILLISECONDS);
        else
            queue.put("mail");
    }

    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "dead timeout slow");
        Workload.spawnMany("producer", 3, () -> {
            while (true)
                enqueue();
        });
        Workload.spawn("consumer", () -> {
            while (Workload.hasWord("slow")) {
                queue.take();
                Workload.sleepFor(0.5);
            }
        });
        Workload.hang();
    }
}
