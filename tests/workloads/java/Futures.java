import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.CompletableFuture;

/**
 * The main thread waits for a future that never completes. With "server", the healthy twin, that
 * only keeps the program alive while another thread listens.
 */
final class Futures {
    public static void main(String[] arguments) throws Exception {
        Workload.init(arguments, "server");
        if (Workload.hasWord("server")) {
            ServerSocket listener = new ServerSocket(0, 16, InetAddress.getLoopbackAddress());
            Workload.spawn("acceptor", listener::accept);
        }
        Workload.start();
        new CompletableFuture<>().get();
    }
}
