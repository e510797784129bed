/** Sends statements to the servers through Connector/J. No other package of the module uses JDBC. */
@NullMarked
package io.ringshift.query.backend;

import org.jspecify.annotations.NullMarked;
