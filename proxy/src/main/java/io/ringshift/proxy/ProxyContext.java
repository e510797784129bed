package io.ringshift.proxy;

import io.ringshift.proxy.login.AccountRegistry;
import io.ringshift.proxy.login.HomeServer;

/** What the connections of one proxy share. */
record ProxyContext(
        ProxySettings settings,
        HomeServer home,
        AccountRegistry accounts,
        SessionDirectory sessions,
        ProxyCounters counters) {}
