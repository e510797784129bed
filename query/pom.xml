<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>ringshift-query</artifactId>
  <description>Sessions, planning, routing and execution of SQL on a cluster, for any client protocol.</description>

  <properties>
    <maven.javadoc.skip>false</maven.javadoc.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-cluster</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-idgen</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-outbox</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
    </dependency>
  </dependencies>
</project>
