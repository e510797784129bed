# shellcheck shell=sh
# Finds and starts the JVM. Sourced by the launchers of the checkout and of the release archive.

fail() {
    printf 'ringshift: %s\n' "$1" >&2
    exit 1
}

# Sets $java, and $real_java to its path with symbolic links resolved.
find_java() {
    if [ -n "${JAVA_HOME:-}" ]; then
        java=$JAVA_HOME/bin/java
        [ -x "$java" ] || fail "JAVA_HOME is $JAVA_HOME, which has no bin/java; set it to a JDK 17 or later"
    else
        java=$(command -v java) || fail "java not found on the PATH; install a JDK 17 or later"
    fi
    # shellcheck disable=SC2034 # The launchers read it.
    real_java=$(readlink -f "$java")
}

require_java_17() {
    version=$("$java" -version 2>&1 </dev/null | sed -n 's/.* version "\(1\.\)\{0,1\}\([0-9][0-9]*\).*/\2/p')
    [ -n "$version" ] || fail "'$java -version' failed; install a JDK 17 or later"
    [ "$version" -ge 17 ] || fail "$java is Java $version; install a JDK 17 or later, or set JAVA_HOME to one"
}

# create_cds_archive JAR_DIRECTORY MAIN_CLASS CDS_ARCHIVE
# The class data sharing (CDS) archive only reduces startup time, so a failure to create it is ignored.
create_cds_archive() (
    # These apply to the user's ZooKeeper, not to the training run's embedded one.
    unset RINGSHIFT_ZK_LOGIN RINGSHIFT_ZK_LOGIN_FILE RINGSHIFT_ZK_CA RINGSHIFT_ZK_KEY
    "$java" -XX:+UseSerialGC -XX:ArchiveClassesAtExit="$3" --enable-native-access=ALL-UNNAMED \
        -cp "$1/*" "$2" help </dev/null || true
)

# launch JAR_DIRECTORY MAIN_CLASS CDS_ARCHIVE [ARGUMENT]...
launch() {
    jar_directory=$1 main=$2 cds_archive=$3
    shift 3

    # The JVM refuses to start with two collectors.
    case "${RINGSHIFT_JAVA_OPTS:-} ${JAVA_TOOL_OPTIONS:-} ${JDK_JAVA_OPTIONS:-} " in
        *-XX:+Use*"GC "*) collector= ;;
        *) collector=-XX:+UseSerialGC ;;
    esac

    # A rebalance is mostly I/O-bound. The optimizing compiler would take more CPU from them than it saves.
    compiler=
    if [ "${1:-}" = rebalance ]; then compiler=-XX:TieredStopAtLevel=1; fi

    # A proxy needs several times max_allowed_packet for one statement of that size.
    heap=512m
    if [ "${1:-}" = proxy ]; then heap=1g; fi

    set -f
    # shellcheck disable=SC2086 # The options are meant to be split into words.
    exec "$java" -Xmx$heap $collector $compiler -XX:SharedArchiveFile="$cds_archive" --enable-native-access=ALL-UNNAMED \
        -Xlog:disable '-Xlog:all=warning,cds*=off:stderr' -XX:+DisplayVMOutputToStderr ${RINGSHIFT_JAVA_OPTS:-} \
        -cp "$jar_directory/*" "$main" "$@"
}

# In the C locale, which cron and containers default to, Java 17 corrupts non-ASCII arguments and file names.
case ${LC_ALL:-${LC_CTYPE:-${LANG:-C}}} in
    C | POSIX) export LC_ALL=C.UTF-8 ;;
esac
