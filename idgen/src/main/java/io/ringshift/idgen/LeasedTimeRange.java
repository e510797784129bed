package io.ringshift.idgen;

/**
 * The inclusive range of milliseconds that is permanently reserved for one generator under a worker ID.
 *
 * @param holder the holder ID in the worker's znode, until another generator acquires the worker ID
 */
record LeasedTimeRange(int worker, String holder, long from, long until) {}
