package io.ringshift.sandbox;

import java.nio.file.Path;
import java.util.List;

/** Creates MySQL servers from a local binary or a Docker image. */
sealed interface MysqlProvider permits MysqldBinary, DockerMysql.Image {
    /** Prepares a server that has one unlocked account, with all privileges. */
    MysqlProcess create(TempProcessDirectory tempDirectory, List<String> options, String user, String password)
            throws Exception;

    /** Returns the candidate paths of the client program {@code name} in this MySQL installation. */
    List<Path> getClientPaths(String name);
}
