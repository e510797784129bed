package io.ringshift.proxy;

class BinaryProtocolSuitesTest extends ProxiedSuites {
    @Override
    String getClientOptions() {
        return "useServerPrepStmts=true&emulateUnsupportedPstmts=false";
    }
}
