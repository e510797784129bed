/** The rules that a table must satisfy to be sharded and moved. */
@NullMarked
package io.ringshift.cluster.validation;

import org.jspecify.annotations.NullMarked;
