<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- Gives it the same pool and Connector/J as ours. -->
  <parent>
    <groupId>io.ringshift</groupId>
    <artifactId>ringshift-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../..</relativePath>
  </parent>

  <artifactId>ringshift-bench-shardingsphere</artifactId>
  <description>The class path of a peer. It is no module, so that only the benchmarks download it.</description>

  <dependencies>
    <dependency>
      <groupId>org.apache.shardingsphere</groupId>
      <artifactId>shardingsphere-jdbc</artifactId>
      <version>5.5.2</version>
    </dependency>
    <dependency>
      <groupId>com.zaxxer</groupId>
      <artifactId>HikariCP</artifactId>
    </dependency>
    <dependency>
      <groupId>com.mysql</groupId>
      <artifactId>mysql-connector-j</artifactId>
    </dependency>
  </dependencies>

  <profiles>
    <!-- For 'ringshift bench transactions'. These would slow the start that 'ringshift bench driver' measures. -->
    <profile>
      <id>xa</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.shardingsphere</groupId>
          <artifactId>shardingsphere-transaction-xa-core</artifactId>
          <version>5.5.2</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
