/** How fast a job may go, and when it must wait for busy servers. */
@NullMarked
package io.ringshift.connectors.mysql.throttle;

import org.jspecify.annotations.NullMarked;
