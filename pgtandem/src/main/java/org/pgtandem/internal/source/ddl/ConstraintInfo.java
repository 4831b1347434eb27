package org.pgtandem.internal.source.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The constraints of a source table for which the same statement can have a different result in another major version.
 *
 * @param notNull the columns that are known to have no nulls
 * @param notNullNames maps the name of each named NOT NULL constraint to its column
 * @param referenced the tables that the table's foreign keys refer to, as the source prints their names
 */
public record ConstraintInfo(Set<String> notNull, Map<String, String> notNullNames, List<String> referenced) {
    /**
     * Reads the table's constraints from a command's records. Empty unless the command created, altered or commented on
     * the table.
     */
    static Optional<ConstraintInfo> of(long oid, LogRecords records) {
        return records.forRelation(oid, "constraints").stream().findFirst().map(record -> {
            Map<String, String> names = new HashMap<>();
            List<String> pairs = record.textArray(3);
            for (int index = 0; index < pairs.size(); index += 2) {
                names.put(pairs.get(index), pairs.get(index + 1));
            }
            return new ConstraintInfo(Set.copyOf(record.textArray(2)), names, record.textArray(4));
        });
    }

    /**
     * Returns the column of the NOT NULL constraint with this name, if one of the command's tables has such a
     * constraint.
     */
    public static Optional<String> notNullColumn(DdlCommand command, String name) {
        return command.subjects().stream()
                .flatMap(oid -> Optional.ofNullable(command.relations().get(oid)).stream())
                .flatMap(table -> table.constraints().stream())
                .flatMap(constraints ->
                        Optional.ofNullable(constraints.notNullNames().get(name)).stream())
                .findFirst();
    }
}
