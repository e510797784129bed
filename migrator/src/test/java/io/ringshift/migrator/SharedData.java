package io.ringshift.migrator;

import java.nio.file.Path;

/** Where the test data that is not part of the project is. */
final class SharedData {
    private SharedData() {}

    static Path getDirectory() {
        return Path.of(System.getProperty("ringshift.data", "../../shared/data"));
    }
}
