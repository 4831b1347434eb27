package org.pgtandem.internal.target.schema;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.catalog.ObjectTypes;
import org.pgtandem.internal.schema.ModelReader;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.RootListing;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * Lists a database's own objects, under names that are the same in a copy of the database. {@link DefinitionReader}
 * reads their definitions.
 */
public final class SchemaObjects {
    /**
     * One listed object.
     *
     * @param name the name as SQL writes it
     * @param schema the identity of the object's schema, or empty if it is in none
     * @param owner empty for an object that has no owner of its own
     * @param version changes with any change to the object or its parts. It cannot be compared between databases
     */
    public record ListedObject(
            ObjectAddress address, String type, String name, String schema, String owner, String version) {
        /** Returns the object's type and name, in a form that is the same in every PostgreSQL version. */
        public String identity() {
            return type + " " + Keywords.normalize(name);
        }

        public ObjectId id() {
            return new ObjectId(address.catalog(), address.oid(), 0);
        }

        public ModelReader.Root asRoot() {
            return new ModelReader.Root(id(), type, owner);
        }
    }

    private SchemaObjects() {}

    /** Lists the objects. Columns, indexes and the like are parts of their relations, and are not listed. */
    public static List<ListedObject> list(PgConnection connection) {
        return RootListing.read(connection).stream()
                .map(entry -> new ListedObject(
                        ObjectAddress.of(entry.root().id()),
                        entry.root().type(),
                        entry.name(),
                        entry.schema(),
                        entry.root().owner(),
                        entry.version()))
                .toList();
    }

    public static Map<String, ListedObject> byIdentity(PgConnection connection) {
        Map<String, ListedObject> objects = new TreeMap<>();
        list(connection).forEach(object -> objects.put(object.identity(), object));
        return objects;
    }

    /** The roles that we connect as. */
    public static List<String> ourRoles(PgConnection source, PgConnection target) {
        return List.of(source.queryString("SELECT current_user"), target.queryString("SELECT current_user"));
    }

    /**
     * Gives the target's objects the owners of the given objects of the same name, where possible. Call inside a
     * transaction.
     */
    public static void setOwners(PgConnection target, List<ListedObject> objects) {
        // Sequences come last, because a column's sequence can change its owner only with its table.
        objects.stream()
                .sorted(Comparator.comparing(object -> object.type().equals("sequence")))
                .forEach(object -> target.tryInSavepoint(
                        "ALTER " + ObjectTypes.keyword(object.type()) + " " + object.name() + " OWNER TO "
                                + Sql.identifier(object.owner()),
                        "42",
                        "0A000"));
    }
}
