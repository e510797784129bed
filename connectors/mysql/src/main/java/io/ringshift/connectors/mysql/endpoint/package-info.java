/** The MySQL databases on one side of a job: where a table's rows are, and who may write them. */
@NullMarked
package io.ringshift.connectors.mysql.endpoint;

import org.jspecify.annotations.NullMarked;
