package org.pgtandem.internal.schema;

import java.util.List;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.CloudProviders;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.util.Resources;

/** Lists the roots that a database's users have made. This takes no lock. */
public final class RootListing {
    /**
     * One listed root.
     *
     * @param name the name as SQL writes it
     * @param schema the identity of its schema, or empty if it is in none
     * @param version changes with any change to the root or its parts. It cannot be compared between databases
     */
    public record Entry(ModelReader.Root root, String name, String schema, String version) {}

    private static final String QUERY = Resources.read(RootListing.class, "objects.sql")
            .replace("@IS_USERS@", Relation.IS_USER_RELATION)
            .replace("@PROVIDERS_ROLES@", Sql.literal(CloudProviders.ROLES))
            .replace("@PROVIDERS_EXTENSIONS@", Sql.literal(CloudProviders.EXTENSIONS));

    private RootListing() {}

    public static List<Entry> read(PgConnection connection) {
        return connection.query(
                QUERY,
                row -> new Entry(
                        new ModelReader.Root(
                                new ObjectId(row.number(1), row.number(2), 0),
                                row.text(3).intern(),
                                row.text(6).intern()),
                        row.text(4),
                        Keywords.normalize(row.text(5)).intern(),
                        row.text(7)));
    }
}
