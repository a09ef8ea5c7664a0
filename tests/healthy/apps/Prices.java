import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;

/** A web server on Netty, whose handler never blocks its event loop. It prints its URL. */
public final class Prices extends SimpleChannelInboundHandler<FullHttpRequest> {
    private static final int LOOPS = 2;
    private static final int MAX_REQUEST_BYTES = 4096;
    private static final int REPLY_MILLISECONDS = 5;

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        FullHttpResponse response =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK,
                        Unpooled.copiedBuffer("kettle: 25\n", StandardCharsets.UTF_8));

        HttpUtil.setContentLength(response, response.content().readableBytes());
        // As if after another service's reply.
        context.executor().schedule(
                () -> context.writeAndFlush(response), REPLY_MILLISECONDS, TimeUnit.MILLISECONDS);
    }

    public static void main(String[] arguments) throws InterruptedException {
        ServerBootstrap server = new ServerBootstrap();

        server.group(new NioEventLoopGroup(1), new NioEventLoopGroup(LOOPS));
        server.channel(NioServerSocketChannel.class);
        server.childHandler(new ChannelInitializer<Channel>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(new HttpServerCodec(),
                        new HttpObjectAggregator(MAX_REQUEST_BYTES), new Prices());
            }
        });

        Channel listener = server.bind(InetAddress.getLoopbackAddress(), 0).sync().channel();

        System.out.println("ready http://127.0.0.1:"
                + ((InetSocketAddress) listener.localAddress()).getPort());
        listener.closeFuture().sync();
    }
}
