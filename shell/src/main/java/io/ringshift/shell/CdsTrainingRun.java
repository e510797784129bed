package io.ringshift.shell;

import com.google.common.base.Splitter;
import com.google.common.reflect.ClassPath;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.shell.cli.CommandRunner;
import io.ringshift.shell.commands.Commands;
import io.ringshift.shell.commands.PromptStatusProvider;
import java.io.IOException;
import java.util.List;

/**
 * Loads the classes that commands use, so that the launcher can store them in a class data sharing (CDS) archive. A JVM
 * maps the archive much faster than it reads and verifies the classes. Connects only to an embedded ZooKeeper.
 */
final class CdsTrainingRun {
    /** Packages whose classes are loaded without being run, because they need a MySQL server. */
    private static final List<String> PACKAGES = List.of("io.ringshift.", "com.mysql.cj.", "dev.failsafe.");

    private CdsTrainingRun() {}

    public static void main(String[] arguments) throws IOException {
        try (EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start()) {
            for (String line : List.of(
                    "help",
                    "cluster init",
                    "shard list --json",
                    "table list",
                    "rebalance status",
                    "id trust-zookeeper --yes",
                    "id create tag",
                    "id next tag",
                    "ring simulate --from 1 --to 2",
                    "ring show")) {
                CommandRunner.main(
                        Commands.getAllCommandSpecs(),
                        PromptStatusProvider::describeActiveJobs,
                        Splitter.on(' ').splitToList(line + " --cluster rehearsal --zk " + zooKeeper.connectString()));
            }
        }
        for (ClassPath.ClassInfo classInfo :
                ClassPath.from(CdsTrainingRun.class.getClassLoader()).getAllClasses()) {
            if (PACKAGES.stream().anyMatch(classInfo.getName()::startsWith)) {
                loadClass(classInfo);
            }
        }
        System.exit(0);
    }

    private static void loadClass(ClassPath.ClassInfo classInfo) {
        try {
            Class.forName(classInfo.getName(), false, CdsTrainingRun.class.getClassLoader());
        } catch (LinkageError | ClassNotFoundException e) {
            // It belongs to an optional part of a library, which no command uses.
        }
    }
}
