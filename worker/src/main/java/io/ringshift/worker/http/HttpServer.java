package io.ringshift.worker.http;

import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpRequestDecoder;
import io.netty.handler.codec.http.HttpResponseEncoder;
import io.netty.handler.ssl.SslContext;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Serves HTTP/1.1 on one thread, so that requests take at most one core from the jobs. */
public final class HttpServer implements AutoCloseable {
    public static final String THREAD_NAME = "ringshift-http";
    public static final int MAX_CONNECTIONS = 1024;

    static final int MAX_LINE_BYTES = 16 * 1024;
    static final int MAX_HEADER_BYTES = 16 * 1024;
    static final int MAX_PIPELINED_REQUESTS = 32;
    static final int FIRST_REQUEST_TIMEOUT_SECONDS = 5;
    static final int IDLE_TIMEOUT_SECONDS = 120;
    static final int RESPONSE_TIMEOUT_SECONDS = 10;

    private final EventLoopGroup loop = new NioEventLoopGroup(1, new DefaultThreadFactory(THREAD_NAME, true));
    private final AtomicInteger connectionCount = new AtomicInteger();
    private final @Nullable SslContext tls;
    private final Channel listener;

    /** {@code handlers} are keyed by the first path segment, such as {@code /ids}. */
    public HttpServer(HttpAccessPolicy access, Map<String, EndpointHandler> handlers, PrometheusRegistry metrics) {
        tls = access.getTls();
        RequestDispatcher dispatcher = new RequestDispatcher(access, handlers, metrics);
        GaugeWithCallback.builder()
                .name("ringshift_http_connections")
                .help("Open HTTP connections.")
                .callback(gauge -> gauge.call(connectionCount.get()))
                .register(metrics);
        ChannelFuture bound = new ServerBootstrap()
                .group(loop)
                .channel(NioServerSocketChannel.class)
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        configureChannel(channel, dispatcher);
                    }
                })
                .bind(access.getAddress())
                .awaitUninterruptibly();
        listener = bound.channel();
        if (!bound.isSuccess()) {
            close();
            throw RingshiftException.refused(
                    ErrorCode.IO_ERROR,
                    "Cannot listen on " + formatAddress(access.getAddress()) + ": "
                            + bound.cause().getMessage() + ". Choose another address with --listen.");
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void configureChannel(Channel channel, RequestDispatcher dispatcher) {
        HttpReply connectionLimitReply = connectionCount.incrementAndGet() > MAX_CONNECTIONS
                ? HttpReply.error(503, "The worker has reached its limit of " + MAX_CONNECTIONS + " connections.")
                : null;
        channel.closeFuture().addListener(closed -> connectionCount.decrementAndGet());
        HttpDecoderConfig limits =
                new HttpDecoderConfig().setMaxInitialLineLength(MAX_LINE_BYTES).setMaxHeaderSize(MAX_HEADER_BYTES);
        if (tls != null) {
            channel.pipeline().addLast(tls.newHandler(channel.alloc()));
        }
        channel.pipeline()
                .addLast(
                        new HttpRequestDecoder(limits),
                        new HttpResponseEncoder(),
                        new HttpChannelHandler(dispatcher, connectionLimitReply));
    }

    public InetSocketAddress getAddress() {
        return (InetSocketAddress) listener.localAddress();
    }

    public String getUrl() {
        return (tls == null ? "http://" : "https://") + formatAddress(getAddress());
    }

    private static String formatAddress(InetSocketAddress address) {
        return HostAndPort.fromParts(InetAddresses.toAddrString(address.getAddress()), address.getPort())
                .toString();
    }

    @Override
    public void close() {
        loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly();
    }
}
