package io.ringshift.replication;

/** Thrown when the source schema has changed, so that the job re-reads it and resumes from its offsets. */
public final class SourceSchemaChangedException extends RuntimeException {
    private static final long serialVersionUID = 1L;
}
