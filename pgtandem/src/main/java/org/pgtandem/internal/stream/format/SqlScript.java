package org.pgtandem.internal.stream.format;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.HexFormat;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.output.Change;
import org.pgtandem.output.Commit;
import org.pgtandem.output.LogicalMessage;
import org.pgtandem.output.MoneyFormat;
import org.pgtandem.output.Quoting;
import org.pgtandem.output.SchemaChange;
import org.pgtandem.output.SequenceState;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Transaction;
import org.pgtandem.output.Truncation;

/**
 * Writes statements that psql can replay on a database which has the source's schema. docs/reference/formats.md says
 * what they assume.
 */
public final class SqlScript extends CharacterFormat {
    /**
     * The script's settings. Triggers and foreign keys are off, because they have already acted on the source. CHECK
     * constraints still run, and their functions may need public on the search path.
     */
    private static final String PREAMBLE = """
            \\set ON_ERROR_STOP on
            SET client_encoding = 'UTF8';
            SET session_replication_role = replica;
            SET search_path = pg_catalog, public;
            SET datestyle = 'ISO, MDY';
            SET timezone = 'UTC';
            SET intervalstyle = postgres;
            SET extra_float_digits = 3;
            SET bytea_output = hex;
            SET lc_monetary = 'C';
            SET xmloption = content;
            SET array_nulls = on;
            SET row_security = off;
            """;

    /**
     * The settings that are never copied from the source, because the script's own statements depend on their values.
     */
    private static final Set<String> FIXED_SETTINGS =
            Set.of("extra_float_digits", "standard_conforming_strings", "lc_monetary");

    /** The source's settings that the script has set. */
    private Map<String, String> settings = Map.of();

    /** The lc_monetary that the script has set. */
    private MoneyFormat money = MoneyFormat.C;

    @Override
    public String name() {
        return "sql";
    }

    @Override
    public void beginFile() throws IOException {
        writePreamble();
    }

    @Override
    public void begin(Transaction transaction) throws IOException {
        write("BEGIN; -- " + (transaction.isSnapshot() ? "snapshot" : "xid " + transaction.xid()) + " at "
                + transaction.position() + ", " + CommitTimes.iso(transaction.time()) + "\n");
    }

    @Override
    public void row(Change change) throws IOException {
        applyMoneyFormat(change.table().moneyFormat());
        applySettings(change.table().settings());
        write(new RowStatement(change).text() + ";\n");
    }

    /** Writes a DELETE, because TRUNCATE would be refused for a table that a foreign key references. */
    @Override
    public void truncate(Truncation truncation) throws IOException {
        for (TableDefinition table : truncation.tables()) {
            write("DELETE FROM ONLY " + table.sqlName() + ";\n");
        }
    }

    @Override
    public void ddl(SchemaChange change) throws IOException {
        if (change.script().isEmpty()) {
            String message = "the text of a " + change.command()
                    + " on the source is not known, or is masked; make the change by hand, and remove this line";
            write("DO " + Quoting.literal("BEGIN RAISE '%', " + Quoting.literal(message) + "; END") + ";\n");
            return;
        }
        write("SET LOCAL ROLE " + Quoting.identifier(change.role()) + ";\nSELECT FROM "
                + change.settings().entrySet().stream()
                        .map(setting -> "pg_catalog.set_config(" + Quoting.literal(setting.getKey()) + ", "
                                + Quoting.literal(setting.getValue()) + ", true) "
                                + Quoting.identifier(setting.getKey()))
                        .collect(joining(", "))
                + " \\gset\n");
        // Pass the DDL as a string constant, because psql would substitute its own variables in text such as
        // list[1:PORT].
        write("SELECT " + Quoting.literal(replayableScript(change)) + " \\gexec\n");
        write("RESET ROLE;\nSET LOCAL standard_conforming_strings = on;\n");
        writePreamble();
        applyMoneyFormat(change.moneyFormat());
        fillNewColumns(change);
    }

    private void writePreamble() throws IOException {
        write(PREAMBLE);
        money = MoneyFormat.C;
        settings = Map.of();
    }

    /**
     * Switches the script to the source's settings, for a table's expressions. Values are written in forms that read
     * the same under any such settings. A missing locale causes only a warning.
     */
    private void applySettings(Map<String, String> needed) throws IOException {
        if (needed.isEmpty() || needed.equals(settings)) {
            return;
        }
        settings = needed;
        StringBuilder block = new StringBuilder("BEGIN\n");
        needed.forEach((name, value) -> {
            if (!FIXED_SETTINGS.contains(name)) {
                String set = name.equals("search_path")
                        ? "pg_catalog, " + (value.isBlank() ? "" : value + ", ") + "public"
                        : value;
                block.append("BEGIN PERFORM set_config(" + Quoting.literal(name) + ", " + Quoting.literal(set)
                                + ", false);")
                        .append(" EXCEPTION WHEN invalid_parameter_value THEN RAISE WARNING '%', SQLERRM; END;\n");
            }
        });
        write("DO " + Quoting.literal(block + "END") + ";\n");
    }

    /**
     * Switches the script's {@code lc_monetary}. The source's locale is set only for values that need it, since the
     * database that replays them may lack it.
     */
    private void applyMoneyFormat(Optional<MoneyFormat> needed) throws IOException {
        if (needed.isPresent() && !needed.get().equals(money)) {
            money = needed.get();
            write("SET lc_monetary = " + Quoting.literal(money.locale()) + ";\n");
        }
    }

    /**
     * Returns the DDL's script, with a fallback for ALTER SEQUENCE. The replayed sequence has the value of its last
     * sample, which may be outside the new bounds although the source's value was within them. The sequence is then
     * restarted, until the next sample corrects it.
     */
    private static String replayableScript(SchemaChange change) {
        String script = change.script().orElseThrow();
        if (!change.command().equals("ALTER SEQUENCE")) {
            return script;
        }
        return "DO "
                + Quoting.literal("BEGIN EXECUTE " + Quoting.literal(script)
                        + "; EXCEPTION WHEN invalid_parameter_value THEN EXECUTE "
                        + Quoting.literal(script + "\nRESTART") + "; END");
    }

    /**
     * Sets new columns to the values that the source filled in, because a default such as now() gives another value on
     * replay.
     */
    private void fillNewColumns(SchemaChange change) throws IOException {
        for (Map.Entry<String, Map<String, String>> table :
                change.filledValues().entrySet()) {
            for (Map.Entry<String, String> filled : table.getValue().entrySet()) {
                String column = Quoting.identifier(filled.getKey());
                write("UPDATE ONLY " + table.getKey() + " SET " + column + " = " + Quoting.literal(filled.getValue())
                        + " WHERE NOT (" + RowStatement.exactMatch(column, filled.getValue()) + ");\n");
            }
        }
    }

    /** Writes a setval that does nothing if the sequence has been renamed or dropped since it was read. */
    @Override
    public void sequence(SequenceState sequence) throws IOException {
        String name = Quoting.identifier(sequence.schema()) + "." + Quoting.identifier(sequence.name());
        write("SELECT FROM setval(to_regclass(" + Quoting.literal(name) + "), " + sequence.lastValue() + ", "
                + sequence.isCalled() + ") \\gset\n");
    }

    @Override
    public void message(LogicalMessage message) throws IOException {
        write("SELECT FROM pg_logical_emit_message(" + message.transaction().isPresent() + ", "
                + Quoting.literal(message.prefix()) + ", "
                + Quoting.literal("\\x" + HexFormat.of().formatHex(message.content())) + "::bytea) \\gset\n");
    }

    @Override
    public void commit(Commit commit) throws IOException {
        write("COMMIT;\n");
        super.commit(commit);
    }
}
