package org.pgtandem.internal.target.extension;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;

/** Writes rows to an extension's table in batches, inside a transaction, and keeps {@link CopiedRows} up to date. */
final class ExtensionRowWriter {
    private static final int BATCH_CHARACTERS = 1 << 20;

    private final PgConnection target;
    private final ExtensionRelation table;
    private final List<String> columns;
    private final List<String> key;
    private final CopiedRows copied;
    private final List<String> deleted = new ArrayList<>();
    private final StringBuilder updates = new StringBuilder();
    private final List<String> inserted = new ArrayList<>();
    private final List<String> addedKeys = new ArrayList<>();
    private final List<String> removedKeys = new ArrayList<>();
    private long characters;

    ExtensionRowWriter(
            PgConnection target, ExtensionRelation table, List<String> columns, List<String> key, CopiedRows copied) {
        this.target = target;
        this.table = table;
        this.columns = columns;
        this.key = key;
        this.copied = copied;
    }

    void insert(String rowKey, List<String> literals) {
        String values = "(" + String.join(", ", literals) + ")";
        inserted.add(values);
        characters += values.length();
        markCopied(rowKey);
    }

    void update(String rowKey, String ctid, List<String> literals) {
        String statement = IntStream.range(0, columns.size())
                .filter(index -> !key.contains(columns.get(index)))
                .mapToObj(index -> Sql.identifier(columns.get(index)) + " = " + literals.get(index))
                .collect(joining(
                        ", ",
                        "UPDATE ONLY " + table.name().sql() + " SET ",
                        " WHERE ctid = " + Sql.literal(ctid) + ";"));
        updates.append(statement);
        characters += statement.length();
        markCopied(rowKey);
    }

    void delete(String rowKey, String ctid) {
        deleted.add(ctid);
        removedKeys.add(rowKey);
        flushIfFull(rowKey);
    }

    /** Records a row as a copy, without writing to it. */
    void markCopied(String rowKey) {
        addedKeys.add(rowKey);
        flushIfFull(rowKey);
    }

    void flush() {
        String name = table.name().sql();
        String script = (deleted.isEmpty()
                        ? ""
                        : "DELETE FROM ONLY " + name + " WHERE ctid = ANY (" + Sql.array(deleted) + "::tid[]);")
                + updates
                + (inserted.isEmpty()
                        ? ""
                        : "INSERT INTO " + name + " (" + Sql.identifiers(columns) + ") OVERRIDING SYSTEM VALUE VALUES "
                                + String.join(", ", inserted));
        if (!script.isEmpty()) {
            run(script);
        }
        copied.remove(table.name(), removedKeys);
        copied.add(table.name(), addedKeys);
        List.of(deleted, inserted, addedKeys, removedKeys).forEach(List::clear);
        updates.setLength(0);
        characters = 0;
    }

    private void run(String script) {
        if (!table.untrustedOwner().isEmpty()) {
            new SecurityDefiner(target, table.untrustedOwner()).execute(script, Map.of());
        } else if (table.name().equals(CronJobs.JOBS)) {
            CronJobs.runNotifyingScheduler(target, () -> target.execute(script));
        } else {
            target.execute(script);
        }
    }

    private void flushIfFull(String rowKey) {
        characters += rowKey.length();
        if (characters >= BATCH_CHARACTERS) {
            flush();
        }
    }
}
