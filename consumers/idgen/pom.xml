<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- It has no parent, so that Maven resolves its dependency as for an application outside this build. -->
  <groupId>io.ringshift</groupId>
  <artifactId>ringshift-idgen-consumer</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <description>Records the class path of an application whose only dependency is ringshift-idgen.</description>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-idgen</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <executions>
          <execution>
            <phase>process-test-classes</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <excludeArtifactIds>ringshift-idgen</excludeArtifactIds>
              <pathSeparator>,</pathSeparator>
              <outputFile>${project.build.directory}/application-class-path.txt</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <!-- Declared so that 'mvnw spotless:apply' resolves in every module. -->
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
      </plugin>
    </plugins>
  </build>
</project>
