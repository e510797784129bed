<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>ringshift-cluster</artifactId>
  <description>Both halves of the barrier, and fenced connection pools.</description>

  <properties>
    <maven.javadoc.skip>false</maven.javadoc.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-ring</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-idgen</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-mysql</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-sandbox</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
