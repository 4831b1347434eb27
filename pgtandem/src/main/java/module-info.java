/**
 * Keeps a second PostgreSQL database equal to a first, or hands its changes to a program. Start at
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

    // The driver makes our socket factories by reflection.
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
