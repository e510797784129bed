/** The demo's sample database, workload and verification. */
@NullMarked
package io.ringshift.worker.demo;

import org.jspecify.annotations.NullMarked;
