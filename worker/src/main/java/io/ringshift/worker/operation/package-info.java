/** The operator's operations that combine the admin module with jobs or the driver. Each confirmation callback throws to abort. */
@NullMarked
package io.ringshift.worker.operation;

import org.jspecify.annotations.NullMarked;
