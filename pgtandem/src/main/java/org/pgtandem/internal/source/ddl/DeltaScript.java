package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.EarlierTexts;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;

/**
 * Writes a command's script with the differ, for a database that is as the source was before the command. A consumer runs
 * the script as the command's role and under the command's settings.
 */
final class DeltaScript {
    private static final Pattern READS_THE_CLOCK =
            Pattern.compile("(?i)\\b(now|today|tomorrow|yesterday)\\b(?!\\s*\\()");

    /** A setting under which the differ's SQL must be read, if the SQL has what the pattern finds. */
    private record Needed(String name, String value, String pattern) {}

    private static final List<Needed> NEEDED = List.of(
            new Needed("lc_monetary", "C", "\\$[\\d,]+\\.\\d\\d"),
            new Needed("array_nulls", "on", "NULL"),
            new Needed("xmloption", "content", "'"),
            new Needed("transform_null_equals", "off", "NULL"),
            new Needed("default_tablespace", "", "CREATE|ADD"),
            new Needed("default_table_access_method", "heap", "CREATE"));

    private final DdlCommand command;
    private final SchemaDelta delta;

    DeltaScript(DdlCommand command, SchemaDelta delta) {
        this.command = command;
        this.delta = delta;
    }

    /**
     * Returns the script, or nothing if the statement must do.
     *
     * @param statement the script that the statement gives, if there is one
     */
    Optional<String> write(Optional<String> statement) {
        if (delta.showsNoChange()) {
            // FROM CURRENT would give the routine the consumer's setting.
            return delta.after().roots().stream()
                    .filter(root -> root.kind() == Kind.ROUTINE
                            && command.text()
                                    .filter(text -> text.contains("from", "current"))
                                    .isPresent())
                    .findFirst()
                    .map(routine ->
                            underOurSettings(routine.text(Property.DEFINITION).strip()));
        }
        if (statement.isPresent() && cascadesToOtherOwners()) {
            return Optional.empty();
        }
        List<RelationInfo> recomputed =
                command.relations().values().stream().filter(this::gotValues).toList();
        String script = underOurSettings(statements(recomputed));
        if (script.isEmpty() || recomputed.isEmpty()) {
            return Optional.of(script).filter(sql -> !sql.isEmpty());
        }
        // Only the statement knows how to compute values that the new definitions accept. A snapshot replaces them
        // later,
        // so where the statement cannot run, the rows can go.
        return Optional.of(statement
                .filter(sql -> !READS_THE_CLOCK.matcher(sql).find())
                .map(sql -> block(
                        "EXECUTE " + Sql.literal(sql) + ";\nEXCEPTION WHEN OTHERS THEN EXECUTE " + Sql.literal(script)))
                .orElse(script));
    }

    /** A role may drop another's object by CASCADE, but not by naming it. */
    private boolean cascadesToOtherOwners() {
        return command.text().filter(text -> text.contains("cascade")).isPresent()
                && delta.removed().findAny().isPresent()
                && delta.before().roots().stream()
                                .map(root -> root.text(Property.OWNER))
                                .distinct()
                                .count()
                        > 1;
    }

    /**
     * Whether the command has written values into a table that no cast and no constant gives. The script may empty such a
     * table, so {@link GeneratedValues#needCopying} must be true for it too.
     */
    private boolean gotValues(RelationInfo table) {
        return table.selected()
                && table.table().isPresent()
                && (table.wasRewritten(RelationInfo.REWRITE_FOR_DEFAULT)
                        || (table.wasRewritten(RelationInfo.REWRITE_FOR_TYPE)
                                && GeneratedValues.mayConvertByExpression(command))
                        || (table.rewriteReasons() != 0
                                && delta.added()
                                        .anyMatch(object -> object.kind() == Kind.COLUMN
                                                && object.id().oid() == table.oid())));
    }

    private String statements(List<RelationInfo> emptied) {
        List<String> statements = new ArrayList<>();
        if (!emptied.isEmpty()) {
            statements.add(emptied.stream()
                    .map(table -> "ONLY " + table.name().sql())
                    .collect(joining(", ", "TRUNCATE ", "")));
        }
        SchemaModel before = EarlierTexts.complete(
                delta, command.dropped().stream().map(DroppedObject::oid).collect(toSet()), command.droppedRoutines());
        // A partitioned table without partitions has no rows either.
        Set<ObjectId> empty = emptied.isEmpty()
                        && command.relations().values().stream().anyMatch(relation -> relation.kind() == 'r')
                ? Set.of()
                : delta.relationOids().stream().map(ObjectId::ofRelation).collect(toSet());
        Differ.diff(before, delta.after(), empty).statements().forEach(each -> statements.add(each.sql()));
        if (command.populatesView()) {
            delta.added()
                    .filter(view -> view.kind() == Kind.MATERIALIZED_VIEW)
                    .forEach(view -> statements.add("REFRESH MATERIALIZED VIEW " + view.sqlName()));
        }
        return String.join(";\n", statements);
    }

    /**
     * Puts in front of the statements each setting that the session had otherwise, and that could change their meaning. The
     * session's search path stays, behind the built-in names, because the functions that they call may need it.
     */
    private String underOurSettings(String statements) {
        Map<String, String> session = command.sessionContext().settings();
        List<String> path = command.sessionContext().searchPath();
        StringBuilder script = new StringBuilder();
        if (path.indexOf("pg_catalog") > 0 && !statements.isEmpty()) {
            script.append("SET LOCAL search_path = pg_catalog, " + Sql.identifiers(path) + ";\n");
        }
        NEEDED.stream()
                .filter(needed -> !session.getOrDefault(needed.name(), needed.value())
                                .equals(needed.value())
                        && Pattern.compile(needed.pattern()).matcher(statements).find())
                .forEach(needed ->
                        script.append("SET LOCAL " + needed.name() + " = " + Sql.literal(needed.value()) + ";\n"));
        // A whole script is parsed before its first statement runs.
        return script
                + (command.sessionContext().backslashEscapes() && statements.contains("\\")
                        ? block("SET LOCAL standard_conforming_strings = on;\nEXECUTE " + Sql.literal(statements))
                        : statements);
    }

    private static String block(String body) {
        return "DO " + Sql.dollarQuote("BEGIN " + body + ";\nEND");
    }
}
