/** The tables and the fence with which a job stores its state in MySQL. */
@NullMarked
package io.ringshift.connectors.mysql;

import org.jspecify.annotations.NullMarked;
