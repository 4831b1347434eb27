package org.pgtandem.ddl;

import static java.util.stream.Collectors.toSet;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.decode.Tuple;

/**
 * Puts commands together from the rows of the log table, for one source transaction.
 *
 * <p>A user's own event trigger can run DDL before ours has recorded the command that fired it. Such a nested command
 * is held back until that one has come.
 */
public final class DdlLog {
    /** How the key of a command begins, in the problem that it blocks with. */
    public static final String KEY_PREFIX = "ddl:";

    private static final int FACTS_COLUMN = 1;
    private static final int QUERY_COLUMN = 2;

    private record Whole(
            Facts facts, Circumstances circumstances, Optional<SqlText> text, int number, boolean nested) {}

    private final String subscription;
    private final int xid;
    private final Lsn commit;
    private final ClientQuery query = new ClientQuery();
    private final StatementFinder finder = new StatementFinder();
    private final Map<Integer, Facts> byDepth = new TreeMap<>();
    private final List<Whole> held = new ArrayList<>();
    private int count;

    public DdlLog(String subscription, int xid, Lsn commit) {
        this.subscription = subscription;
        this.xid = xid;
        this.commit = commit;
    }

    /** Returns the commands that can be replayed now, in order. */
    public List<Command> accept(Tuple row) {
        List<String> entry = Fact.elementsOf(new String(row.byteString(FACTS_COLUMN), StandardCharsets.UTF_8)).stream()
                .flatMap(Optional::stream)
                .toList();
        if (entry.isEmpty()) {
            query.append(row.byteString(QUERY_COLUMN));
            return List.of();
        }
        if (!row.isNull(QUERY_COLUMN)) {
            finder.setQuery(query.finish(row.byteString(QUERY_COLUMN)));
        }
        int depth = Integer.parseInt(entry.get(0));
        Facts facts = byDepth.computeIfAbsent(depth, unused -> new Facts());
        entry.stream().skip(1).map(Fact::parse).forEach(facts::add);
        if (facts.all("end").isEmpty()) {
            return List.of();
        }
        byDepth.remove(depth);
        if (depth > 1) {
            held.add(complete(facts, true));
            return List.of();
        }
        Command outer = command(complete(facts, false), Map.of());
        return Stream.concat(Stream.of(outer), release(outer.relations()).stream())
                .filter(command -> !command.isEmpty())
                .toList();
    }

    /** Returns what is left at the end of the transaction. */
    public List<Command> finish() {
        byDepth.values().forEach(facts -> held.add(complete(facts, true)));
        return release(Map.of()).stream().filter(command -> !command.isEmpty()).toList();
    }

    private List<Command> release(Map<Long, Described> later) {
        List<Command> commands =
                held.stream().map(whole -> command(whole, later)).toList();
        held.clear();
        return commands;
    }

    private Whole complete(Facts facts, boolean nested) {
        Circumstances circumstances = facts.all("command").stream()
                .findFirst()
                .map(command -> Circumstances.of(command, facts))
                .orElseGet(() -> Circumstances.unknown(
                        facts.texts("failure").stream().findFirst().orElse("command")));
        return new Whole(facts, circumstances, finder.find(circumstances), ++count, nested);
    }

    /** @param later descriptions that are newer than the command's own */
    private Command command(Whole whole, Map<Long, Described> later) {
        Facts facts = whole.facts();
        Map<Long, Described> relations = new LinkedHashMap<>();
        for (Fact relation : facts.all("relation")) {
            Described own = Described.of(relation.number(1), facts, subscription);
            Described newer = later.get(own.oid());
            relations.put(own.oid(), newer == null ? own : own.asOf(newer));
        }
        return new Command(
                xid,
                KEY_PREFIX + commit + ":" + whole.number(),
                commit,
                whole.nested(),
                whole.circumstances(),
                whole.text(),
                facts.all("failure").stream().findFirst().map(failure -> failure.text(2)),
                facts.all("object").stream().map(object -> object.number(2)).toList(),
                facts.all("object").stream().findFirst().map(object -> object.textOrNull(3)),
                facts.all("dropped").stream().map(Dropped::of).toList(),
                relations,
                facts.texts("needs").stream().map(Long::valueOf).collect(toSet()),
                facts.texts("input").stream().map(Long::valueOf).collect(toSet()));
    }
}
