import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/** A servlet on Tomcat with its default thread pool, on a free loopback port. It prints its URL. */
final class Catalogue extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final int PRODUCTS = 100;
    private static final long REPLY_NANOSECONDS = TimeUnit.MILLISECONDS.toNanos(5);

    public static void main(String[] arguments) throws LifecycleException {
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        Connector connector = tomcat.getConnector();
        connector.setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "catalogue", new Catalogue()).addMapping("/");
        tomcat.start();
        System.out.println("ready http://127.0.0.1:" + connector.getLocalPort());
        tomcat.getServer().await();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        // As if for another service's reply.
        LockSupport.parkNanos(REPLY_NANOSECONDS);
        response.setContentType("text/plain; charset=utf-8");
        PrintWriter page = response.getWriter();
        for (int id = 0; id < PRODUCTS; id++) {
            page.println("product " + id);
        }
    }
}
