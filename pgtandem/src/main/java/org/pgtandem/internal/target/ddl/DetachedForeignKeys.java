package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Keywords;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;

/**
 * Gives a detached partition the same foreign keys on the target as on the source. Versions 13 and 14 drop an inherited
 * foreign key that refers to a partitioned table, whereas later versions keep it.
 */
final class DetachedForeignKeys {
    private static final String INHERITED = """
            SELECT c.conname, pg_get_constraintdef(c.oid), c.confrelid::regclass::text
            FROM pg_constraint c JOIN pg_constraint parent ON parent.oid = c.conparentid JOIN pg_class r ON r.oid = c.confrelid
            WHERE c.conrelid = to_regclass(?) AND c.contype = 'f' AND parent.conrelid <> c.conrelid AND relkind = 'p'
            """;

    private record ForeignKey(RelationInfo table, String name, String definition, String referenced) {}

    private final PgConnection target;
    private final List<ForeignKey> inherited;

    /** Reads the inherited foreign keys. Call before the script runs. */
    DetachedForeignKeys(PgConnection target, DdlCommand command, DdlScope scope, SqlText script) {
        this.target = target;
        this.inherited = command.relations().values().stream()
                .filter(table -> table.lineage().size() == 1
                        && table.constraints().isPresent()
                        && scope.isReplicated(table.oid())
                        && script.contains("detach", "partition"))
                .flatMap(table -> target
                        .query(
                                INHERITED,
                                row -> new ForeignKey(table, row.text(1), row.text(2), row.text(3)),
                                table.name().sql())
                        .stream())
                .toList();
    }

    /** Adds or drops those foreign keys to match the source. Call after the script has run. */
    void syncWithSource() {
        for (ForeignKey foreignKey : inherited) {
            Set<String> referenced = foreignKey.table().constraints().orElseThrow().referenced().stream()
                    .map(Keywords::normalize)
                    .collect(Collectors.toSet());
            boolean wanted = referenced.contains(Keywords.normalize(foreignKey.referenced()));
            String table = foreignKey.table().name().sql();
            boolean present = target.queryBoolean(
                    "SELECT true FROM pg_constraint WHERE conrelid = ?::regclass AND conname = ?::name",
                    table,
                    foreignKey.name());
            if (wanted != present) {
                String constraint = " CONSTRAINT " + Sql.identifier(foreignKey.name()) + " ";
                target.execute("ALTER TABLE " + table
                        + (wanted ? " ADD" + constraint + foreignKey.definition() : " DROP" + constraint));
            }
        }
    }
}
