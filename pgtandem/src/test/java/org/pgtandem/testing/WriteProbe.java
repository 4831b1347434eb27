package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;

/** Tests whether an application can write to a database. Each database needs {@link #SCHEMA}. */
public final class WriteProbe {
    public static final String SCHEMA = "CREATE TABLE door (id int PRIMARY KEY);";

    private WriteProbe() {}

    public static boolean takesWrites(Db db) {
        try (OpenConnection connection = db.connect()) {
            connection.sql("DELETE FROM door");
            return true;
        } catch (IllegalStateException refused) {
            assertThat(refused).hasMessageContaining("read-only");
            return false;
        }
    }

    public static void assertOnlyWritable(Db writable, Db closed) {
        assertThat(takesWrites(writable)).as("the primary takes writes").isTrue();
        assertThat(takesWrites(closed)).as("the other side takes writes").isFalse();
    }

    /** Asserts that no object of pgtandem's is left, and that the database takes writes. */
    public static void assertClean(Db db) {
        assertThat(db.leftovers()).isEmpty();
        assertThat(db.sql("SELECT tgname FROM pg_trigger WHERE tgname LIKE 'pgtandem%'"))
                .isEmpty();
        assertThat(takesWrites(db)).isTrue();
    }
}
