/** Copying, following and comparing the rows of a job. */
@NullMarked
package io.ringshift.connectors.mysql.pipeline;

import org.jspecify.annotations.NullMarked;
