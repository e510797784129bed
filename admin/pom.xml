<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>ringshift-admin</artifactId>
  <description>Administers shards and tables, checks a cluster's health, and recovers it.</description>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-outbox</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-sandbox</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
