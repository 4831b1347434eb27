package org.pgtandem.internal.mapping;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;

/**
 * Reads tables from the target's catalog by name. This is the only lookup by name, and it takes a {@link TargetName},
 * so a source name cannot be used on the target by mistake.
 */
public final class TargetTables {
    private TargetTables() {}

    public static Optional<Table> find(PgConnection target, TargetName name) {
        return Optional.ofNullable(findAll(target, List.of(name)).get(name));
    }

    /** Reads the tables with these names, and omits those that do not exist. */
    public static Map<TargetName, Table> findAll(PgConnection target, Collection<TargetName> names) {
        List<Long> oids = target.queryLongs(
                """
                SELECT c.oid FROM unnest(?::name[], ?::name[]) wanted (schema, name)
                JOIN pg_namespace n ON nspname = wanted.schema JOIN pg_class c ON relnamespace = n.oid AND relname = wanted.name
                """,
                names.stream().map(TargetName::schema).toList(),
                names.stream().map(TargetName::name).toList());
        return Tables.read(target, oids).values().stream()
                .collect(Collectors.toMap(
                        table -> new TargetName(
                                table.name().schema(), table.name().name()),
                        table -> table));
    }
}
