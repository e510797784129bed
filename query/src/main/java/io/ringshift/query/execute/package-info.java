/** Runs routed statements: transactions, session settings and merged results. */
@NullMarked
package io.ringshift.query.execute;

import org.jspecify.annotations.NullMarked;
