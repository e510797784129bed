/** Accounts, whose passwords and privileges the shards judge. */
@NullMarked
package io.ringshift.proxy.login;

import org.jspecify.annotations.NullMarked;
