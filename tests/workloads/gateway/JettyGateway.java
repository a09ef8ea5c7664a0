import java.io.IOException;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.AbstractHandler;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Jetty with four workers, which pass each request on to {@link Upstream}. It prints its URL. */
final class JettyGateway extends AbstractHandler {
    private static final int WORKERS = 4;

    public static void main(String[] arguments) throws Exception {
        // The acceptor and the selector come from the same pool.
        Server server = new Server(new QueuedThreadPool(WORKERS + 2, 2));
        ServerConnector connector = new ServerConnector(server, 1, 1);
        connector.setHost("127.0.0.1");
        server.addConnector(connector);
        server.setHandler(new JettyGateway());
        server.start();
        System.out.println("Listening on http://127.0.0.1:" + connector.getLocalPort());
        server.join();
    }

    @Override
    public void handle(String path, Request base, HttpServletRequest request,
            HttpServletResponse response) throws IOException {
        base.setHandled(true);
        response.getOutputStream().write(Upstream.fetch(path));
    }
}
