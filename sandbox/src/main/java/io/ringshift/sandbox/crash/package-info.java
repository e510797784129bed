/** Kills a command after each of its durable writes, reruns it, and compares the servers with an uninterrupted run. */
@NullMarked
package io.ringshift.sandbox.crash;

import org.jspecify.annotations.NullMarked;
