import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/**
 * Tomcat with four workers, which pass each request on to {@link Upstream}. It prints its URL, and
 * keeps its files in the current directory.
 */
final class TomcatGateway extends HttpServlet {
    private static final long serialVersionUID = 1;

    public static void main(String[] arguments) throws Exception {
        serve(new TomcatGateway(), 4);
    }

    static void serve(HttpServlet servlet, int workers) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setPort(Integer.getInteger("port", 0));
        Connector connector = tomcat.getConnector();
        connector.setProperty("address", System.getProperty("address", "127.0.0.1"));
        connector.setProperty("minSpareThreads", "2");
        connector.setProperty("maxThreads", String.valueOf(workers));
        Context context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "gateway", servlet).addMapping("/");
        tomcat.start();
        System.out.println("Listening on http://127.0.0.1:" + connector.getLocalPort());
        tomcat.getServer().await();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        response.getOutputStream().write(Upstream.fetch(request.getRequestURI()));
    }
}
