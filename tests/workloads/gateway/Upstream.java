import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;

/** The service on the loopback port UPSTREAM_PORT. */
final class Upstream {
    private static final String URL = "http://127.0.0.1:" + System.getenv("UPSTREAM_PORT");

    private Upstream() {}

    /** Returns the first byte of the reply. */
    static int fetch(String path) throws IOException {
        URLConnection call = URI.create(URL + path).toURL().openConnection(Proxy.NO_PROXY);
        try (InputStream reply = call.getInputStream()) {
            return reply.read();
        }
    }
}
