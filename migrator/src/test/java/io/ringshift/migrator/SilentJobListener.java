package io.ringshift.migrator;

/** Ignores a job's progress and notices. */
class SilentJobListener implements JobListener {
    @Override
    public void onProgress(Progress progress) {}

    @Override
    public void onNotice(String message) {}
}
