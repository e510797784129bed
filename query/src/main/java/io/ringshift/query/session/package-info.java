/** The values that a session keeps because its connections are pooled: system variables and user variables. */
@NullMarked
package io.ringshift.query.session;

import org.jspecify.annotations.NullMarked;
