/** What operators see of statements, and the rules by which they hold them back. */
@NullMarked
package io.ringshift.query.monitor;

import org.jspecify.annotations.NullMarked;
