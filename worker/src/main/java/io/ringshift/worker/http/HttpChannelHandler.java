package io.ringshift.worker.http;

import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Handles one HTTP connection. Responds to requests in order, and bounds the memory and the time that a slow client can
 * use.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class HttpChannelHandler extends SimpleChannelInboundHandler<HttpObject> {
    private static final Logger LOG = LoggerFactory.getLogger(HttpChannelHandler.class);

    private final RequestDispatcher dispatcher;
    private final @Nullable HttpReply connectionLimitReply;
    private final Queue<HttpRequest> pendingRequests = new ArrayDeque<>();
    private @Nullable Future<?> idleTimer;

    /** Reset only by a response, so a client cannot extend the timeout by sending bytes slowly. */
    private int secondsLeft = HttpServer.FIRST_REQUEST_TIMEOUT_SECONDS;

    private boolean isRequestInFlight;
    private boolean isClosing;

    /** {@code connectionLimitReply} is the reply sent immediately if the connection limit is exceeded; otherwise null. */
    HttpChannelHandler(RequestDispatcher dispatcher, @Nullable HttpReply connectionLimitReply) {
        this.dispatcher = dispatcher;
        this.connectionLimitReply = connectionLimitReply;
    }

    @Override
    public void channelActive(ChannelHandlerContext context) {
        idleTimer = context.executor().scheduleAtFixedRate(() -> checkIdleTimeout(context), 1, 1, TimeUnit.SECONDS);
        if (connectionLimitReply != null) {
            sendReply(context, dispatcher.countReply(connectionLimitReply), HttpVersion.HTTP_1_1, false);
        }
    }

    private void checkIdleTimeout(ChannelHandlerContext context) {
        if (!isRequestInFlight && --secondsLeft <= 0) {
            context.close();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        isClosing = true;
        if (idleTimer != null) {
            idleTimer.cancel(false);
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject part) {
        if (isClosing || !(part instanceof HttpRequest request)) {
            return;
        }
        if (pendingRequests.size() >= HttpServer.MAX_PIPELINED_REQUESTS) {
            isClosing = true;
            context.close();
        } else {
            pendingRequests.add(request);
            processPendingRequests(context);
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        context.executor().execute(() -> processPendingRequests(context));
    }

    private void processPendingRequests(ChannelHandlerContext context) {
        while (!isRequestInFlight
                && !isClosing
                && !pendingRequests.isEmpty()
                && context.channel().isWritable()) {
            HttpRequest request = pendingRequests.remove();
            HttpReply rejection = dispatcher.validateRequest(request);
            if (rejection != null) {
                sendReply(context, dispatcher.countReply(rejection), HttpVersion.HTTP_1_1, false);
                return;
            }
            CompletableFuture<HttpReply> reply = dispatcher.dispatchRequest(request);
            if (reply.isDone()) {
                sendReply(context, reply.join(), request);
            } else {
                isRequestInFlight = true;
                reply.thenAcceptAsync(
                        asyncReply -> {
                            isRequestInFlight = false;
                            sendReply(context, asyncReply, request);
                            processPendingRequests(context);
                        },
                        context.executor());
            }
        }
    }

    private void sendReply(ChannelHandlerContext context, HttpReply reply, HttpRequest request) {
        secondsLeft = HttpServer.IDLE_TIMEOUT_SECONDS;
        sendReply(context, reply, request.protocolVersion(), HttpUtil.isKeepAlive(request));
    }

    private void sendReply(
            ChannelHandlerContext context, HttpReply reply, HttpVersion clientVersion, boolean keepAlive) {
        FullHttpResponse response = new DefaultFullHttpResponse(
                HttpVersion.HTTP_1_1, HttpResponseStatus.valueOf(reply.status()), Unpooled.wrappedBuffer(reply.body()));
        response.headers()
                .add(HttpHeaderNames.CONTENT_TYPE, reply.contentType())
                .addInt(HttpHeaderNames.CONTENT_LENGTH, reply.body().length)
                // A cached response would return the same IDs twice.
                .add(HttpHeaderNames.CACHE_CONTROL, HttpHeaderValues.NO_STORE);
        if (reply.status() == 401) {
            response.headers().add(HttpHeaderNames.WWW_AUTHENTICATE, "Bearer");
        } else if (reply.status() == 405) {
            response.headers().add(HttpHeaderNames.ALLOW, "GET, POST");
        }
        HttpUtil.setKeepAlive(response.headers(), clientVersion, keepAlive);
        if (keepAlive) {
            context.writeAndFlush(response, context.voidPromise());
        } else {
            isClosing = true;
            context.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable failure) {
        LOG.debug("HTTP connection failed", failure);
        context.close();
    }
}
