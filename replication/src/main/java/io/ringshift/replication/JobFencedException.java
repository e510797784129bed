package io.ringshift.replication;

/** Another process has taken the job over. */
public final class JobFencedException extends RuntimeException {
    private static final long serialVersionUID = 1L;
}
