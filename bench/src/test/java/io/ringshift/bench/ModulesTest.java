package io.ringshift.bench;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SlicesRuleDefinition;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ModulesTest {
    /** The direct dependencies of each module. */
    private static final Map<String, List<String>> DIRECT_DEPENDENCIES = Map.ofEntries(
            entry("bench", List.of("worker", "sandbox")),
            entry("shell", List.of("worker", "sandbox")),
            entry("worker", List.of("migrator", "proxy")),
            entry("proxy", List.of("router")),
            entry("migrator", List.of("connectors.kafka", "connectors.postgresql")),
            entry("connectors.kafka", List.of("connectors.mysql")),
            entry("connectors.postgresql", List.of("connectors.mysql")),
            entry("connectors.mysql", List.of("verify", "admin")),
            entry("verify", List.of("replication")),
            entry("replication", List.of("ring")),
            entry("router", List.of("query")),
            entry("query", List.of("outbox", "idgen", "cluster")),
            entry("admin", List.of("outbox")),
            entry("outbox", List.of("cluster")),
            entry("cluster", List.of("idgen", "ring", "mysql")),
            entry("idgen", List.of("ring")),
            entry("ring", List.of()),
            entry("mysql", List.of()),
            entry("sandbox", List.of()));

    private static final JavaClasses CLASSES = new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests())
            .importPackages("io.ringshift");

    @Test
    void modulesUseOnlyDeclaredDependencies() {
        Set<String> modules = CLASSES.stream().map(ModulesTest::getModuleName).collect(Collectors.toSet());
        assertThat(modules).contains("shell", "router", "migrator", "idgen").isSubsetOf(DIRECT_DEPENDENCIES.keySet());
        for (String module : modules) {
            Set<String> forbidden = new HashSet<>(DIRECT_DEPENDENCIES.keySet());
            forbidden.removeAll(getTransitiveDependencies(module));
            noClasses()
                    .that()
                    .resideInAPackage(getPackagePattern(module))
                    .should()
                    .dependOnClassesThat()
                    .resideInAnyPackage(forbidden.stream()
                            .map(ModulesTest::getPackagePattern)
                            .toArray(String[]::new))
                    .check(CLASSES);
        }
    }

    @Test
    void onlyTheShellUsesSpringOrJLine() {
        noClasses()
                .that()
                .resideOutsideOfPackage(getPackagePattern("shell"))
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("org.springframework..", "org.jline..")
                .check(CLASSES);
    }

    @Test
    void ringAndIdgenDoNotUseJdbc() {
        noClasses()
                .that()
                .resideInAnyPackage(getPackagePattern("ring"), getPackagePattern("idgen"))
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("java.sql..", "javax.sql..")
                .check(CLASSES);
    }

    @Test
    void replicationAndVerifyUseNoDatabaseTypes() {
        noClasses()
                .that()
                .resideInAnyPackage(getPackagePattern("replication"), getPackagePattern("verify"))
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(getPackagePattern("mysql"), "com.mysql..", "java.sql..", "javax.sql..")
                .check(CLASSES);
    }

    @Test
    void queryUsesJdbcOnlyInItsBackend() {
        noClasses()
                .that()
                .resideInAPackage(getPackagePattern("query"))
                .and()
                .resideOutsideOfPackage("io.ringshift.query.backend")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("com.mysql..", "java.sql..", "javax.sql..")
                .check(CLASSES);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sandbox",
                "mysql",
                "ring",
                "idgen",
                "cluster",
                "outbox",
                "query",
                "router",
                "proxy",
                "replication",
                "verify",
                "connectors",
                "migrator",
                "admin",
                "worker",
                "shell"
            })
    void packagesHaveNoCycles(String module) {
        SlicesRuleDefinition.slices()
                .matching("io.(**)")
                .should()
                .beFreeOfCycles()
                .check(CLASSES.that(JavaClass.Predicates.resideInAPackage(getPackagePattern(module))));
    }

    @Test
    void topLevelClassNamesAreUnique() {
        assertThat(CLASSES.stream()
                        .filter(JavaClass::isTopLevelClass)
                        .map(JavaClass::getSimpleName)
                        .filter(name -> !name.equals("package-info") && !name.equals("Main")))
                .isNotEmpty()
                .doesNotHaveDuplicates();
    }

    @Test
    void driverHasNoShellOrTestDependencies() throws IOException {
        assertThat(readDependencies("router"))
                .contains("mysql-connector-j", "curator-framework")
                .doesNotContain(
                        "ringshift-admin", "spring", "jline", "binlog", "sandbox", "testcontainers", "curator-test")
                .doesNotContain("junit", "slf4j-simple", "logback");
    }

    @Test
    void idgenHasNoDriverOrPoolDependencies() throws IOException {
        assertThat(readDependencies("idgen"))
                .contains("curator-framework")
                .doesNotContain("mysql", "HikariCP", "caffeine", "spring", "jline", "sandbox", "testcontainers");
    }

    @ParameterizedTest
    @ValueSource(strings = {"router", "idgen"})
    void testsRunOnTheArtifactsAndVersionsThatAnApplicationGets(String module) throws IOException {
        assertThat(readClassPath(Path.of("..", module)))
                .as(
                        "the class path of the tests of %s; declare a differing library in the module that needs it",
                        module)
                .anyMatch(entry -> entry.contains("zookeeper"))
                .containsExactlyInAnyOrderElementsOf(readClassPath(Path.of("..", "consumers", module)));
    }

    /** A module is its directory of classes before it is packaged, and its jar afterwards. */
    private static List<String> readClassPath(Path moduleDirectory) throws IOException {
        return Splitter.on(',')
                .splitToStream(Files.readString(moduleDirectory.resolve("target/application-class-path.txt")))
                .map(entry -> entry.replaceFirst("target.(classes|ringshift-.*\\.jar)$", ""))
                .toList();
    }

    /** The run-time class path that Maven worked out when it built the module. */
    private static String readDependencies(String module) throws IOException {
        return Files.readString(Path.of("..", module, "target", "dependencies.txt"));
    }

    private static Set<String> getTransitiveDependencies(String module) {
        Set<String> all = new HashSet<>(Set.of(module));
        DIRECT_DEPENDENCIES.get(module).forEach(dependency -> all.addAll(getTransitiveDependencies(dependency)));
        return all;
    }

    private static String getModuleName(JavaClass type) {
        String[] parts = type.getPackageName().split("\\.", -1);
        return parts[2].equals("connectors") ? parts[2] + "." + parts[3] : parts[2];
    }

    private static String getPackagePattern(String module) {
        return "io.ringshift." + module + "..";
    }
}
