package org.pgtandem.generator;

import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Generates random statements that change rows. */
record WriteGenerator(Dice dice) {
    String any(TableModel table) {
        int low = dice.between(1, Math.max(1, dice.chance(50) ? Math.min(20, table.highestK) : table.highestK));
        int high = low + (dice.chance(70) ? dice.between(0, 4) : dice.between(5, 60));
        String some = " WHERE k BETWEEN " + low + " AND " + high;
        String update = "UPDATE " + table.name + " SET ";
        return switch (dice.between(0, 15)) {
            case 0, 1, 2 -> insert(table, dice.between(1, 12));
            case 3 -> "DELETE FROM " + table.name + some;
            case 4 -> "DELETE FROM " + table.name + some + "; " + insert(table, low, high);
            case 5 -> update + "k = k + " + (reserve(table, high - low + 1) - low) + some;
            case 6 -> rotate(table, "k", low, high + 1);
            case 7, 8 -> table.hasUnique ? rotate(table, "u", low, high + 1) : update + "k = k" + some;
            case 9 -> update + newIdentity(table) + some;
            case 10, 11 ->
                table.referenced == null
                        ? update + newValues(table) + some
                        : update + "ref = (SELECT max(p.k) FROM " + table.referenced.name + " p WHERE p.k <= "
                                + table.name + ".k)" + some;
            case 12 -> table.key == TableModel.Key.NONE ? duplicateRows(table, low) : upsert(table, low, high);
            default -> update + newValues(table) + some;
        };
    }

    /** Returns a write that is large enough to be streamed while in progress, applied in parallel, or copied in ranges. */
    String large(TableModel table) {
        return dice.chance(55)
                ? insert(table, table.hasLargeValues ? dice.between(30, 120) : dice.between(600, 2500))
                : "UPDATE " + table.name + " SET " + newValues(table) + " WHERE k % " + dice.between(1, 3) + " = 0";
    }

    /** A table that shares its sequence would have it set back behind the other's rows, on the source too. */
    String truncate(TableModel table, boolean mayRestart) {
        return "TRUNCATE " + table.name + (mayRestart && dice.chance(50) ? " RESTART IDENTITY" : "") + " CASCADE; "
                + insert(table, 1, 15);
    }

    String insert(TableModel table, int count) {
        int first = reserve(table, count);
        return insert(table, first, first + count - 1);
    }

    private String insert(TableModel table, int low, int high) {
        table.highestK = Math.max(table.highestK, high);
        return "INSERT INTO " + table.name + " (k) SELECT generate_series(" + low + ", " + high + ")";
    }

    private String upsert(TableModel table, int low, int high) {
        return insert(table, low, high)
                + (table.key.canBeReferenced() ? " ON CONFLICT (k) DO UPDATE SET " + newValues(table) : "");
    }

    /** Makes identical rows, and changes only one of them. */
    private String duplicateRows(TableModel table, int k) {
        String columns = Stream.concat(Stream.of("k"), table.columns.stream()).collect(Collectors.joining(", "));
        return "INSERT INTO %1$s (%2$s) SELECT %2$s FROM %1$s, generate_series(1, 2) WHERE k = %3$d; %4$s WHERE k = %3$d AND ctid = (SELECT max(ctid) FROM %1$s WHERE k = %3$d)"
                .formatted(
                        table.name,
                        columns,
                        k,
                        dice.chance(50)
                                ? "DELETE FROM " + table.name
                                : "UPDATE " + table.name + " SET " + newValues(table));
    }

    private String newValues(TableModel table) {
        return table.columns.isEmpty()
                ? "k = k"
                : Stream.generate(() -> dice.among(table.columns) + " = DEFAULT")
                        .limit(dice.between(1, 2))
                        .distinct()
                        .collect(Collectors.joining(", "));
    }

    private String newIdentity(TableModel table) {
        if (table.key == TableModel.Key.COMPOSITE) {
            return "part = DEFAULT";
        }
        if (table.key == TableModel.Key.DECIMAL) {
            // Equal to the old key, but not the same text.
            return "id = id * 1.0";
        }
        return table.key.allowsPartitions() ? newValues(table) : "id = DEFAULT";
    }

    private static String rotate(TableModel table, String column, int low, int high) {
        return table.key == TableModel.Key.DEFERRABLE && column.equals("k")
                ? "UPDATE %s SET k = %d - k WHERE k BETWEEN %d AND %d".formatted(table.name, low + high, low, high)
                : "SELECT rotate('%s', '%s', %d, %d)".formatted(table.name, column, low, high);
    }

    private static int reserve(TableModel table, int count) {
        table.highestK += count;
        return table.highestK - count + 1;
    }
}
