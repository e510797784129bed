package io.ringshift.ring;

/** Identifies the cause of an error. Scripts rely on these names, so a constant is never renamed. */
public enum ErrorCode {
    BINLOG_UNRECOVERABLE("The binlog is purged, or has an event that cannot be replicated."),
    CLIENT_NOT_READY("An application's driver cannot acknowledge the change."),
    CLUSTER_EXISTS("A cluster already exists at this address."),
    CLUSTER_NOT_FOUND("No cluster exists at this address."),
    CONCURRENT_CHANGE("Another process changed the same metadata first."),
    CONFIRMATION_REQUIRED("The command needs a confirmation, or an option that gives it."),
    CONFLICTING_OPTIONS("Options that exclude each other were given, or a required option is missing."),
    CORRUPT_METADATA("Stored metadata in ZooKeeper or on a shard is malformed."),
    CREDENTIALS_MISSING("A password or key is not where the configuration says."),
    CUTOVER_ABORTED("A cutover could not finish within its limits; nothing was switched."),
    DATABASE_NOT_FOUND("The database does not exist, or the account cannot see it."),
    EXTERNAL_WRITER("A client that bypasses the driver wrote to a table of the job."),
    FAILOVER_UNSAFE("The shard's old server accepts writes, or cannot be checked."),
    HEALTH_CHECK_FAILED("The cluster health check found a failing shard, or reports of unsupported statements."),
    ID_EXHAUSTED("An ID sequence has no IDs or worker numbers left."),
    ID_TAG_CONFLICT("The ID sequence exists with other settings, or is in use."),
    ID_TAG_NOT_FOUND("No ID sequence has this tag."),
    ID_UNSAFE("An ID cannot be issued without risk of a duplicate."),
    INTERNAL_ERROR("An invariant of ringshift was violated."),
    INTERRUPTED("The command received a signal, and stopped where it can be resumed."),
    INVALID_ARGUMENT("An option or argument has a value that is malformed or out of range."),
    INVALID_FILE("A file is unreadable, malformed, or fails its checksum."),
    INVALID_TRANSFORM("A sync job's select cannot be evaluated, or omits a key column."),
    IO_ERROR("A local file or stream could not be read or written."),
    JOB_EXISTS("A sync job of this name already exists with other endpoints."),
    JOB_IN_PROGRESS("A job that is in progress excludes the operation."),
    JOB_NOT_FOUND("No job of this name exists, or no rebalance is in progress."),
    JOB_STATE_CONFLICT("The job's current phase does not allow the operation."),
    JOB_TAKEN_OVER("Another process took the job over."),
    KEY_COLLISION("Two different rows have the same primary or unique key on the target."),
    LIMIT_EXCEEDED("An input is past a documented limit of size, count or nesting."),
    LOCK_TIMEOUT("A transaction or metadata lock on a server blocked the operation."),
    OUTBOX_NOT_INITIALIZED("The cluster has no outbox tables."),
    OUTCOME_UNKNOWN("A change was sent and its reply was lost."),
    OUT_OF_MEMORY("The JVM ran out of memory."),
    PLAN_STALE("The topology changed after the plan was made."),
    PREFLIGHT_FAILED("A preflight check of a job failed."),
    PRIVILEGE_MISSING("The database account's login failed, or it lacks a privilege."),
    RECOVERY_INCOMPLETE("The cluster was recovered, except for some sync jobs."),
    REPLICA_BEHIND("A replica or new primary lacks writes of the shard."),
    ROLLBACK_UNSUPPORTED("Reverse replication is not possible, so the cutover needs --no-rollback or a changed job."),
    ROW_REJECTED("The target cannot store a row."),
    SANDBOX_ERROR("The sandbox is not running, or one of its local servers failed."),
    SCHEMA_CHANGE_PENDING("A schema change or rename is unfinished."),
    SCHEMA_MISMATCH("Table definitions that must be equal differ."),
    SERVER_ERROR("A database server or broker returned an error."),
    SERVER_MISCONFIGURED("A server's version or settings do not allow the operation."),
    SERVER_UNAVAILABLE("A database server or broker cannot be reached."),
    SHARD_CONFLICT("The shard's name, URL or database is already in use."),
    SHARD_IDENTITY_MISMATCH("The database is not initialized as the expected shard of this cluster."),
    SHARD_IN_USE("The shard still owns slots or tables."),
    SHARD_NOT_FOUND("The topology has no shard or replica of this name."),
    STATEMENT_REJECTED("The driver does not support the SQL statement, or a rule blocks it."),
    SYNTAX_ERROR("A command line has an unclosed quote, a broken line continuation or a malformed variable reference."),
    TABLE_CONFLICT("The table already exists, or is registered differently."),
    TABLE_IN_USE("The table still accepts writes, has rows on other shards, or has dependent tables."),
    TABLE_NOT_FOUND("The table does not exist, or is not registered."),
    TARGET_NOT_EMPTY("The target table or topic has data that the job could overwrite."),
    TIMEOUT("A wait ended at its timeout."),
    TLS_ERROR("TLS is misconfigured, or a certificate cannot be verified."),
    UNKNOWN_COMMAND("The command or option does not exist, or the line has no command."),
    UNSUPPORTED_FORMAT_VERSION("Stored data was written by a later release."),
    UNSUPPORTED_SCHEMA("A table definition, trigger, view or foreign key cannot be handled safely."),
    VERIFICATION_FAILED("Two copies of a row differ."),
    WORKER_UNAVAILABLE("No running worker accepts the job."),
    ZOOKEEPER_ACCESS_DENIED("ZooKeeper rejected the login, or its ACLs deny the operation."),
    ZOOKEEPER_ERROR("ZooKeeper returned an error other than a lost connection or denied access."),
    ZOOKEEPER_STALE("ZooKeeper's data is older than the shards', as after a restore."),
    ZOOKEEPER_UNAVAILABLE("ZooKeeper cannot be reached.");

    private final String description;

    ErrorCode(String description) {
        this.description = description;
    }

    public String getDescription() {
        return description;
    }
}
