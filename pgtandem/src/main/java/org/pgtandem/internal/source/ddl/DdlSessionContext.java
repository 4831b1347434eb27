package org.pgtandem.internal.source.ddl;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The session context in which a command was issued on the source: role, settings and call stack.
 *
 * @param tag the command tag, such as ALTER TABLE
 * @param superuser whether the role was a superuser at that moment
 * @param callStack the call stack as in {@code PG_CONTEXT}; empty if the client sent the statement directly
 * @param ordinal the command's number among the DDL statements of the client's query string, from 1
 * @param temporaryRelations the names of the session's temporary relations
 * @param functionBodies the bodies of the SQL functions that the command may have run in
 */
public record DdlSessionContext(
        String tag,
        String role,
        String sessionRole,
        boolean superuser,
        List<String> searchPath,
        Map<String, String> settings,
        String callStack,
        int ordinal,
        Set<String> temporaryRelations,
        List<String> functionBodies) {
    /** Returns the context for a command of which the trigger recorded only the tag. */
    static DdlSessionContext unknown(String tag) {
        return new DdlSessionContext(tag, "", "", false, List.of(), Map.of(), "?", 0, Set.of(), List.of());
    }

    static DdlSessionContext of(LogRecord command, LogRecords records) {
        Map<String, String> settings = new LinkedHashMap<>();
        records.all("setting").forEach(setting -> settings.put(setting.text(1), setting.text(2)));
        // A function body may name tables that are not replicated.
        settings.put("check_function_bodies", "off");
        settings.put("row_security", "on");
        return new DdlSessionContext(
                command.text(1),
                command.text(2),
                command.text(6),
                command.flag(7),
                command.textArray(3).stream()
                        .filter(schema -> !schema.startsWith("pg_temp"))
                        .toList(),
                settings,
                command.text(4),
                (int) command.number(5),
                Set.copyOf(records.firstFields("temporary")),
                records.firstFields("body"));
    }

    boolean backslashEscapes() {
        return "off".equals(settings.get("standard_conforming_strings"));
    }

    public boolean isTemporary(List<String> name) {
        return name.size() == 1
                ? temporaryRelations.contains(name.get(0))
                : name.size() > 1 && name.get(name.size() - 2).startsWith("pg_temp");
    }
}
