<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>ringshift-worker</artifactId>
  <description>A long-running process that takes over jobs and relays, and serves metrics and IDs over HTTP.</description>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-migrator</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-router</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-proxy</artifactId>
    </dependency>
    <!-- The version of the Netty that ZooKeeper brings. -->
    <dependency>
      <groupId>io.netty</groupId>
      <artifactId>netty-codec-http</artifactId>
      <version>4.1.137.Final</version>
    </dependency>
    <dependency>
      <groupId>io.prometheus</groupId>
      <artifactId>prometheus-metrics-core</artifactId>
      <version>1.10.0</version>
    </dependency>
    <dependency>
      <groupId>io.prometheus</groupId>
      <artifactId>prometheus-metrics-exposition-textformats</artifactId>
      <version>1.10.0</version>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-sandbox</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
