package io.ringshift.migrator;

/** Receives a job's progress and events. Called from several threads. */
public interface JobListener {
    /** Called when a step begins, and a few times a second during it. */
    void onProgress(Progress progress);

    /** Receives a message that should remain in the output, such as the result of a step. */
    void onNotice(String message);

    /** Called synchronously on the job's thread, which blocks until this returns. */
    default void onEvent(WorkflowEvent event) {}
}
