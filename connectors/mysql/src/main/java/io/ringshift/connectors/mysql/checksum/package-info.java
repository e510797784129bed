/** Compares rows by digests that MySQL computes. */
@NullMarked
package io.ringshift.connectors.mysql.checksum;

import org.jspecify.annotations.NullMarked;
