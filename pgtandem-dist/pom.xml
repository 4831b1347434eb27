<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>org.pgtandem</groupId>
    <artifactId>pgtandem-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>pgtandem-dist</artifactId>
  <description>The archive, with its man pages and completions, and the tests of it.</description>

  <properties>
    <!-- Where each module leaves its jars. -->
    <built>target</built>
    <maven.install.skip>true</maven.install.skip>
  </properties>

  <!-- All that is not "provided" goes into the Kafka Connect plugin's folder. -->
  <dependencies>
    <dependency>
      <groupId>org.pgtandem</groupId>
      <artifactId>pgtandem-kafka</artifactId>
      <version>${project.version}</version>
      <!-- A worker has its own. -->
      <exclusions>
        <exclusion>
          <groupId>org.apache.kafka</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.slf4j</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.pgtandem</groupId>
      <artifactId>pgtandem-cli</artifactId>
      <version>${project.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.5.1</version>
        <executions>
          <execution>
            <phase>prepare-package</phase>
            <goals>
              <goal>java</goal>
            </goals>
            <configuration>
              <mainClass>org.pgtandem.dist.GeneratedFiles</mainClass>
              <classpathScope>compile</classpathScope>
              <arguments>
                <argument>${project.build.directory}/generated</argument>
                <argument>${project.version}</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-assembly-plugin</artifactId>
        <version>3.7.1</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals>
              <goal>single</goal>
            </goals>
            <configuration>
              <descriptors>
                <descriptor>src/assembly/archive.xml</descriptor>
              </descriptors>
              <outputDirectory>${project.basedir}/target</outputDirectory>
              <finalName>pgtandem-${project.version}</finalName>
              <appendAssemblyId>false</appendAssemblyId>
              <attach>false</attach>
              <tarLongFileMode>posix</tarLongFileMode>
              <!-- When root unpacks it, the files must not go to whichever user has the builder's number. -->
              <overrideUid>0</overrideUid>
              <overrideGid>0</overrideGid>
              <overrideUserName>root</overrideUserName>
              <overrideGroupName>root</overrideGroupName>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <useModulePath>false</useModulePath>
          <forkCount>2</forkCount>
          <!-- The demo takes longest, and must not be the last to start. -->
          <runOrder>alphabetical</runOrder>
          <argLine>${test.jvm}</argLine>
          <properties>
            <configurationParameters>${junit.settings}</configurationParameters>
          </properties>
          <systemPropertyVariables>
            <archive>${project.basedir}/target/pgtandem-${project.version}.tar.gz</archive>
            <version>${project.version}</version>
            <maven.home>${maven.home}</maven.home>
            <maven.repository>${settings.localRepository}</maven.repository>
            <maven.settings>${session.request.userSettingsFile.path}</maven.settings>
            <maven.global.settings>${session.request.globalSettingsFile.path}</maven.global.settings>
          </systemPropertyVariables>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>integration-test</goal>
              <goal>verify</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>quick</id>
      <activation>
        <property>
          <name>quick</name>
        </property>
      </activation>
      <properties>
        <built>target/quick</built>
      </properties>
    </profile>
  </profiles>
</project>
