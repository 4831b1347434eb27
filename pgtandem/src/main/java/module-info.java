/** Keeps a second PostgreSQL database equal to a first. Start at {@link org.pgtandem.Subscription}. */
module org.pgtandem {
    requires java.sql;
    requires org.postgresql.jdbc;
    requires org.slf4j;
    requires static transitive org.jspecify;

    exports org.pgtandem;
    exports org.pgtandem.model;

    // The driver makes our socket factories by reflection.
    exports org.pgtandem.connect to
            org.postgresql.jdbc;
}
