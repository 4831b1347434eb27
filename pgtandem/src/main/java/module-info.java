/**
 * Replicates one PostgreSQL database to another, or streams its changes to a program. Start with
 * {@link org.pgtandem.Subscription}, {@link org.pgtandem.ChangeStream} or {@link org.pgtandem.TopicSink}.
 */
module org.pgtandem {
    requires com.fasterxml.jackson.core;
    requires java.sql;
    requires org.postgresql.jdbc;
    requires org.slf4j;
    requires static transitive org.jspecify;

    exports org.pgtandem;
    exports org.pgtandem.model;
    exports org.pgtandem.output;

    // The JDBC driver instantiates the socket factories in this package by reflection.
    exports org.pgtandem.internal.pg to
            org.postgresql.jdbc;

    uses org.pgtandem.output.OutputPlugin;

    provides org.pgtandem.output.OutputPlugin with
            org.pgtandem.internal.stream.format.JsonLines,
            org.pgtandem.internal.stream.format.Csv,
            org.pgtandem.internal.stream.format.SqlScript,
            org.pgtandem.internal.stream.format.Text,
            org.pgtandem.internal.stream.format.Wal2Json,
            org.pgtandem.internal.stream.format.Debezium;
}
