import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.CountDownLatch;

/** A server that hangs in its first request, beside a timer. Its truth is its address. */
final class OneAtATime {
    private static void serve(ServerSocket listener) throws Exception {
        try (Socket client = listener.accept()) {
            client.getInputStream().read();
            // Later than the timer, by more than the error in a wait's age.
            Workload.sleepFor(0.5);
            new CountDownLatch(1).await();
        }
    }

    public static void main(String[] arguments) throws Exception {
        ServerSocket listener = new ServerSocket(0, 16, InetAddress.getLoopbackAddress());

        Workload.init(arguments, "");
        Workload.spawn("server", () -> serve(listener));
        Workload.spawn("timer", () -> Workload.sleepFor(3600));
        Workload.hang("address", "127.0.0.1:" + listener.getLocalPort());
    }
}
