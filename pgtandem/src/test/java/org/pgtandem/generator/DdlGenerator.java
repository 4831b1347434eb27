package org.pgtandem.generator;

import java.util.List;

/** Generates random DDL. */
record DdlGenerator(Dice dice, TableGenerator schemas, WriteGenerator writes) {
    String any() {
        List<TableModel> candidates =
                schemas.tables.stream().filter(table -> !table.isRemovable()).toList();
        if (candidates.isEmpty()) {
            return newTable();
        }
        TableModel table = dice.among(candidates);
        if (schemas.tables.stream().anyMatch(other -> other.isRemovable() && table.equals(other.referenced))) {
            // The stale rows of a removed table would rightly stop a statement that checks its foreign key again.
            return dice.chance(50) ? addColumn(table) : index(table);
        }
        return switch (dice.between(0, 13)) {
            case 0, 1, 2 -> addColumn(table);
            case 3, 4, 5 -> changeColumn(table);
            case 6 -> newTable();
            case 7 -> changeKey(table);
            case 8, 9 -> table.partitions.isEmpty() ? changeTable(table) : changePartition(table);
            case 10 -> changeTable(table);
            case 11 -> index(table);
            default -> other(table);
        };
    }

    private String newTable() {
        return schemas.create("t") + "; " + writes.insert(schemas.tables.get(schemas.tables.size() - 1), 20);
    }

    private String addColumn(TableModel table) {
        String column = schemas.newColumnName();
        ValueType type = schemas.type();
        String add = alter(table) + "ADD " + column + " ";
        table.columns.add(column);
        return switch (dice.between(0, 5)) {
            case 0 -> add + type.definition();
            case 1 -> add + "timestamptz DEFAULT now()";
            case 2 -> add + "text NOT NULL DEFAULT 'it''s; here'";
            case 3 -> add + dice.oneOf("serial", "int GENERATED ALWAYS AS (k + 1) STORED");
            default -> add + type.name() + ", ALTER " + column + " SET DEFAULT " + type.values();
        };
    }

    private String changeColumn(TableModel table) {
        List<String> values = table.columns.stream()
                .filter(column -> !column.equals("counter"))
                .toList();
        if (values.isEmpty()) {
            return addColumn(table);
        }
        String column = dice.among(values);
        return alter(table)
                + switch (dice.between(0, 4)) {
                    case 0 -> {
                        table.columns.remove(column);
                        yield "DROP " + column + " CASCADE";
                    }
                    case 1 -> {
                        String name = schemas.newColumnName();
                        table.columns.set(table.columns.indexOf(column), name);
                        yield "RENAME " + column + " TO " + name;
                    }
                    case 2 ->
                        "ALTER %1$s DROP DEFAULT, ALTER %1$s TYPE text%2$s, ALTER %1$s SET DEFAULT pick('a', 'b', NULL)"
                                .formatted(column, dice.oneOf("", " USING md5(random()::text)"));
                    case 3 -> "ALTER " + column + " SET STORAGE " + dice.oneOf("EXTERNAL", "MAIN");
                    default -> table.hasUnique ? "ALTER u SET NOT NULL" : "ALTER k TYPE bigint";
                };
    }

    private String changeKey(TableModel table) {
        return alter(table)
                + dice.oneOf(
                        "REPLICA IDENTITY FULL",
                        "REPLICA IDENTITY DEFAULT",
                        "DROP CONSTRAINT IF EXISTS " + table.name + "_pkey",
                        "DROP CONSTRAINT IF EXISTS " + table.name + "_pkey, ADD PRIMARY KEY (k)");
    }

    private String changePartition(TableModel table) {
        if (table.referenced != null && !table.referenced.partitions.isEmpty()) {
            // Releases differ in whether a detached partition keeps its foreign key to a partitioned table.
            return index(table);
        }
        Step partition = new Step(Step.Verb.DDL, dice.among(table.partitions));
        String detach = alter(table) + "DETACH PARTITION " + partition.first();
        String attach = alter(table) + "ATTACH PARTITION " + partition.argument();
        return switch (dice.between(0, 2)) {
            case 0 -> detach + "; DELETE FROM " + partition.first() + " WHERE k % 3 = 0; " + attach;
            case 1 ->
                "DROP TABLE " + partition.first() + "; CREATE TABLE " + partition.first() + " PARTITION OF "
                        + table.name + " " + partition.rest();
            default -> {
                String name = schemas.newName(table.name + "_");
                table.partitions.set(table.partitions.indexOf(partition.argument()), name + " " + partition.rest());
                yield detach + "; CREATE TABLE " + name + " PARTITION OF " + table.name + " " + partition.rest();
            }
        };
    }

    private String changeTable(TableModel table) {
        String old = table.name;
        if (table.isExcluded()) {
            return index(table);
        }
        switch (dice.between(0, 3)) {
            case 0 -> {
                table.name = schemas.newName("t");
                return "ALTER TABLE " + old + " RENAME TO " + table.name;
            }
            case 1 -> {
                schemas.tables.remove(table);
                schemas.tables.stream()
                        .filter(other -> table.equals(other.referenced))
                        .forEach(other -> other.referenced = null);
                return "DROP TABLE " + old + " CASCADE; " + newTable();
            }
            case 2 -> {
                TableModel copy = new TableModel(schemas.newName("t"), TableModel.Key.NONE);
                copy.highestK = 30;
                schemas.tables.add(copy);
                return "CREATE TABLE " + copy.name + " AS SELECT k, random() AS r FROM " + old + " WHERE k <= 30";
            }
            default -> {
                return alter(table) + "SET SCHEMA side; UPDATE side." + old
                        + " SET k = k WHERE k < 9; ALTER TABLE side." + old + " SET SCHEMA public";
            }
        }
    }

    private String index(TableModel table) {
        return dice.oneOf(
                "CREATE INDEX ON " + table.name + " (k)",
                "CREATE INDEX ON " + table.name + " ((k % 7)) WHERE k > 3",
                alter(table) + "ADD CHECK (k <> 0)",
                "REINDEX TABLE " + table.name);
    }

    String other(TableModel table) {
        if (table.isRemovable()) {
            return "CREATE SEQUENCE " + schemas.newName("q");
        }
        if (dice.chance(50)) {
            return otherKind(table, schemas.newName("o"));
        }
        return dice.oneOf(
                "VACUUM FULL " + table.name,
                "ALTER TYPE mood ADD VALUE '" + schemas.newName("mood") + "' BEFORE 'glad'",
                "CREATE VIEW " + schemas.newName("v") + " AS SELECT count(*) FROM " + table.name,
                "COMMENT ON TABLE " + table.name + " IS '" + schemas.newName("note; ") + "'",
                "GRANT SELECT ON " + table.name + " TO PUBLIC",
                "ALTER SEQUENCE numbers INCREMENT " + dice.between(1, 9),
                "DO $$BEGIN EXECUTE 'ALTER TABLE " + table.name + " ADD " + schemas.newName("c")
                        + " int DEFAULT 4'; END$$");
    }

    /** Makes an object that no row and no later statement depends on, and often changes it. */
    private String otherKind(TableModel table, String name) {
        return dice.oneOf(
                        "CREATE FUNCTION @NAME() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
                                + " CREATE TRIGGER @NAME AFTER INSERT ON @TABLE FOR EACH ROW EXECUTE FUNCTION @NAME()",
                        "CREATE POLICY @NAME ON @TABLE USING (true); ALTER POLICY @NAME ON @TABLE USING (now() > 'now')",
                        "CREATE RULE @NAME AS ON DELETE TO @TABLE DO ALSO NOTIFY @NAME; ALTER TABLE @TABLE DISABLE RULE @NAME",
                        "CREATE DOMAIN @NAME AS int CHECK (VALUE > 0); ALTER DOMAIN @NAME SET DEFAULT 1",
                        "CREATE TYPE @NAME AS (a int); ALTER TYPE @NAME ADD ATTRIBUTE b mood; ALTER TYPE @NAME SET SCHEMA side",
                        "CREATE MATERIALIZED VIEW side.@NAME AS SELECT count(*) FROM @TABLE WITH NO DATA",
                        "CREATE FUNCTION @NAME(n int) RETURNS int LANGUAGE sql AS 'SELECT n'; ALTER FUNCTION @NAME IMMUTABLE;"
                                + " REVOKE ALL ON FUNCTION @NAME FROM PUBLIC",
                        "CREATE SCHEMA @NAME; CREATE SEQUENCE @NAME.s CYCLE MAXVALUE 9; ALTER SCHEMA @NAME RENAME TO @NAME_2",
                        "CREATE INDEX @NAME ON @TABLE (k) WHERE k BETWEEN 1 AND 9 AND k <> 5; ALTER INDEX @NAME RENAME TO @NAME_2")
                .replace("@TABLE", table.name)
                .replace("@NAME", name);
    }

    private static String alter(TableModel table) {
        return "ALTER TABLE " + table.name + " ";
    }
}
