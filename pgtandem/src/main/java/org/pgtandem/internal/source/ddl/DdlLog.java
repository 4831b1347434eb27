package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.toSet;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.decode.Tuple;

/**
 * Assembles the DDL commands of one source transaction from the entries that the capture triggers logged.
 *
 * <p>A user's own event trigger can run DDL before our trigger has recorded the command that fired it. Such a nested
 * command is deferred until the outer command has arrived.
 */
public final class DdlLog {
    /** The prefix of {@link DdlCommand#skipId}, which also appears in the problem that a blocked command reports. */
    public static final String SKIP_ID_PREFIX = "ddl:";

    private static final int RECORDS_COLUMN = 1;
    private static final int QUERY_COLUMN = 2;

    private record LoggedCommand(
            LogRecords records, DdlSessionContext sessionContext, Optional<SqlText> text, int number, boolean nested) {}

    private final String subscription;
    private final int xid;
    private final Lsn commit;
    private final ClientQuery query = new ClientQuery();
    private final StatementFinder finder = new StatementFinder();
    private final Map<Integer, LogRecords> byDepth = new TreeMap<>();
    private final List<LoggedCommand> deferred = new ArrayList<>();
    private int count;

    public DdlLog(String subscription, int xid, Lsn commit) {
        this.subscription = subscription;
        this.xid = xid;
        this.commit = commit;
    }

    /** Consumes one log entry, and returns the commands that can now be replayed, in order. */
    public List<DdlCommand> accept(Tuple row) {
        List<String> entry = ArrayText.strings(new String(row.bytea(RECORDS_COLUMN), StandardCharsets.UTF_8)).stream()
                .flatMap(Optional::stream)
                .toList();
        if (entry.isEmpty()) {
            query.append(row.bytea(QUERY_COLUMN));
            return List.of();
        }
        if (!row.isNull(QUERY_COLUMN)) {
            finder.setQuery(query.finish(row.bytea(QUERY_COLUMN)));
        }
        int depth = Integer.parseInt(entry.get(0));
        LogRecords records = byDepth.computeIfAbsent(depth, unused -> new LogRecords());
        entry.stream().skip(1).forEach(records::add);
        if (records.all("end").isEmpty()) {
            return List.of();
        }
        byDepth.remove(depth);
        if (depth > 1) {
            deferred.add(complete(records, true));
            return List.of();
        }
        DdlCommand outer = command(complete(records, false), Map.of());
        return Stream.concat(Stream.of(outer), takeDeferred(outer.relations()).stream())
                .filter(command -> !command.isEmpty())
                .toList();
    }

    /** Returns the commands that are still deferred or incomplete at the end of the transaction. */
    public List<DdlCommand> finish() {
        byDepth.values().forEach(records -> deferred.add(complete(records, true)));
        return takeDeferred(Map.of()).stream()
                .filter(command -> !command.isEmpty())
                .toList();
    }

    private List<DdlCommand> takeDeferred(Map<Long, RelationInfo> later) {
        List<DdlCommand> commands =
                deferred.stream().map(logged -> command(logged, later)).toList();
        deferred.clear();
        return commands;
    }

    private LoggedCommand complete(LogRecords records, boolean nested) {
        DdlSessionContext sessionContext = records.all("command").stream()
                .findFirst()
                .map(command -> DdlSessionContext.of(command, records))
                .orElseGet(() -> DdlSessionContext.unknown(
                        records.firstFields("failure").stream().findFirst().orElse("command")));
        return new LoggedCommand(records, sessionContext, finder.find(sessionContext), ++count, nested);
    }

    /**
     * Builds a command from its records.
     *
     * @param later descriptions of relations that are newer than the command's own, and take precedence
     */
    private DdlCommand command(LoggedCommand logged, Map<Long, RelationInfo> later) {
        LogRecords records = logged.records();
        Map<Long, RelationInfo> relations = new LinkedHashMap<>();
        for (LogRecord relation : records.all("relation")) {
            RelationInfo own = RelationInfo.of(relation.number(1), records, subscription);
            RelationInfo newer = later.get(own.oid());
            relations.put(own.oid(), newer == null ? own : own.withDefinitionOf(newer));
        }
        return new DdlCommand(
                xid,
                SKIP_ID_PREFIX + commit + ":" + logged.number(),
                commit,
                logged.nested(),
                logged.sessionContext(),
                logged.text(),
                records.all("failure").stream().findFirst().map(failure -> failure.text(2)),
                records.all("object").stream().map(object -> object.number(2)).toList(),
                records.all("object").stream().findFirst().map(object -> object.textOrNull(3)),
                records.all("dropped").stream().map(DroppedObject::of).toList(),
                relations,
                records.firstFields("needs").stream().map(Long::valueOf).collect(toSet()),
                records.firstFields("input").stream().map(Long::valueOf).collect(toSet()),
                records.delta());
    }
}
