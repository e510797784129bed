<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>ringshift-connector-mysql</artifactId>
  <description>MySQL as the source and the sink of a job.</description>

  <dependencies>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-admin</artifactId>
    </dependency>
    <dependency>
      <groupId>io.ringshift</groupId>
      <artifactId>ringshift-verify</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.luben</groupId>
      <artifactId>zstd-jni</artifactId>
    </dependency>
  </dependencies>
</project>
