package io.ringshift.idgen;

import java.util.UUID;

/**
 * Values of one tag that a single holder may issue.
 *
 * @param worker the worker number of a timed tag, whose values are milliseconds; {@link #COUNTER} for any other tag
 * @param holder unique to one range or one lease
 */
public record Reservation(String tag, int worker, String holder, long first, long last) {
    public static final int COUNTER = -1;

    static Reservation ofRange(String tag, long first, long last) {
        return new Reservation(tag, COUNTER, UUID.randomUUID().toString(), first, last);
    }
}
