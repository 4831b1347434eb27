package org.pgtandem.internal.source.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Those of a table's constraints on the source that the same statement can leave otherwise in another major version.
 *
 * @param notNull the columns that are known to have no nulls
 * @param notNullNames the column of each NOT NULL constraint that has a name
 * @param referenced the tables that its foreign keys refer to, as the source prints their names
 */
public record ConstraintInfo(Set<String> notNull, Map<String, String> notNullNames, List<String> referenced) {
    /** Empty unless the command made, altered or commented on the table. */
    static Optional<ConstraintInfo> of(long oid, LogRecords records) {
        return records.about(oid, "constraints").stream().findFirst().map(record -> {
            Map<String, String> names = new HashMap<>();
            List<String> pairs = record.texts(3);
            for (int index = 0; index < pairs.size(); index += 2) {
                names.put(pairs.get(index), pairs.get(index + 1));
            }
            return new ConstraintInfo(Set.copyOf(record.texts(2)), names, record.texts(4));
        });
    }

    /** The column of the NOT NULL constraint of this name, on one of a command's tables. */
    public static Optional<String> notNullColumn(DdlCommand command, String name) {
        return command.subjects().stream()
                .flatMap(oid -> Optional.ofNullable(command.relations().get(oid)).stream())
                .flatMap(table -> table.constraints().stream())
                .flatMap(constraints ->
                        Optional.ofNullable(constraints.notNullNames().get(name)).stream())
                .findFirst();
    }
}
