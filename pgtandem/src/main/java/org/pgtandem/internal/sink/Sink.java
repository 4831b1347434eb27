package org.pgtandem.internal.sink;

import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.LeaderLock;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.write.BatchRejectedException;
import org.pgtandem.internal.target.write.WriteConnections;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.TopicRecord;

/**
 * One session of a {@code TopicSink} on its target. It applies each record exactly once, because the next offset
 * is stored in the transaction that holds the rows.
 *
 * <p>One thread at a time uses it, and any may {@link #close} it. It holds the topic's lock on the target for as long
 * as its connection lasts, and takes that from whoever had it, so a frozen predecessor can neither block nor commit.
 * After any exception it must be closed, which rolls back; a new one then tells the {@link #offset} to go on from.
 */
public final class Sink implements AutoCloseable {
    private final PgConnection target;
    private final String topic;
    private final SinkStore store;
    private final SinkApplier applier;
    private SinkStore.Place stored;
    private SinkStore.Place next;
    private @Nullable String sourceTime;

    private Sink(PgConnection target, String topic, Set<Long> skippedDdl) {
        requireFit(target);
        seize(target, topic);
        SuspendedConstraints.actAsReplica(target);
        this.target = WriteConnections.tune(target);
        this.topic = topic;
        this.store = new SinkStore(target, topic);
        this.stored = store.load();
        this.next = stored;
        this.applier = new SinkApplier(target, topic, Mapping.IDENTITY, skippedDdl);
    }

    /** @param skippedDdl the numbers of the records whose DDL a person has made by hand */
    public static Sink open(Endpoint endpoint, String topic, Set<Long> skippedDdl) {
        PgConnection target = PgConnection.open(endpoint, "pgtandem sink");
        try {
            return new Sink(target, topic, skippedDdl);
        } catch (RuntimeException failure) {
            target.close();
            throw failure;
        }
    }

    /** All records before this offset are committed on the target. */
    public long offset() {
        return stored.offset();
    }

    /**
     * Applies the next records, and commits as far as the last whole transaction. The rest stays open for the next call.
     *
     * @param oneByOne whether each transaction commits by itself, so that a failure leaves all before it applied
     */
    public void apply(List<TopicRecord> entries, boolean oneByOne) {
        List<TopicRecord> fresh =
                entries.stream().filter(entry -> !isApplied(entry)).toList();
        List<JsonEvent> lines = fresh.stream().map(this::parse).toList();
        int lastEnd = IntStream.range(0, lines.size())
                .filter(index -> canCommitAfter(lines.get(index)))
                .max()
                .orElse(-1);
        try {
            for (int index = 0; index < lines.size(); index++) {
                JsonEvent event = lines.get(index);
                apply(fresh.get(index), event);
                if (index == lastEnd || (event.op().equals("commit") && (oneByOne || applier.hasChangedSchema()))) {
                    commit();
                }
            }
        } catch (BatchRejectedException rejection) {
            throw rejection.conflict().blocked("Correct the target's row, or remove the cause there.");
        }
    }

    @Override
    public void close() {
        target.close();
    }

    /** The offset alone does not tell: a topic that was made anew counts from 0 again. */
    private boolean isApplied(TopicRecord entry) {
        return entry.offset() < next.offset()
                && entry.streamId().equals(next.stream())
                && entry.number() < next.number();
    }

    private void apply(TopicRecord entry, JsonEvent event) {
        requireNext(entry);
        try {
            applier.apply(entry, event);
        } catch (JsonEvent.Malformed malformed) {
            throw refusal(entry, malformed);
        }
        next = new SinkStore.Place(entry.streamId(), entry.offset() + 1, entry.number() + 1);
        sourceTime = event.op().equals("commit") ? event.text("time") : sourceTime;
    }

    private void commit() {
        applier.connection();
        store.move(stored, next, sourceTime);
        applier.commit();
        stored = next;
    }

    /** A snapshot can be of any size, and one that is cut short comes again after a truncation. */
    private static boolean canCommitAfter(JsonEvent event) {
        return event.op().equals("commit")
                || event.op().equals("snapshot")
                || event.op().equals("sequence");
    }

    private JsonEvent parse(TopicRecord entry) {
        try {
            JsonEvent event = JsonEvent.parse(entry.line());
            event.op();
            return event;
        } catch (JsonEvent.Malformed malformed) {
            throw refusal(entry, malformed);
        }
    }

    private PgtandemException refusal(TopicRecord entry, JsonEvent.Malformed malformed) {
        return PgtandemException.blocked(Problem.of(
                "the record at offset " + entry.offset() + " of topic " + topic + " is not in the jsonl format",
                malformed.getMessage(),
                "Write the topic in that format, and let no transformation or converter change its records."));
    }

    private void requireNext(TopicRecord entry) {
        if (!next.stream().isEmpty() && !next.stream().equals(entry.streamId())) {
            throw PgtandemException.blocked(Problem.of(
                    "the record at offset " + entry.offset() + " of topic " + topic + " is from another stream",
                    "The target holds the changes of an earlier stream, or two streams write to this topic.",
                    "Give each stream a new topic, and apply that to an empty target."));
        }
        if (entry.number() != next.number()) {
            throw PgtandemException.blocked(Problem.of(
                    "topic " + topic + " has record " + entry.number() + " at offset " + entry.offset()
                            + ", where the target needs record " + next.number(),
                    entry.number() > next.number()
                            ? "Those between are gone, as by retention or compaction, or were filtered out."
                            : "It comes a second time, so the topic was not written or read exactly once.",
                    "Replace the target by a copy of one that is further on, or start a new stream on a new topic."));
        }
    }

    private static void requireFit(PgConnection target) {
        if (!target.encoding().equals("UTF8")) {
            throw PgtandemException.refused(
                    "the target's encoding is " + target.encoding(),
                    "A topic's text is UTF-8.",
                    "Create the target with ENCODING 'UTF8'.");
        }
        if (SuspendedConstraints.isNeeded(target)) {
            throw PgtandemException.refused(
                    "our role on the target may not set session_replication_role",
                    "Without it, triggers and foreign keys would act on rows that they have acted on already.",
                    "Connect as a superuser, or from PostgreSQL 15: GRANT SET ON PARAMETER session_replication_role TO "
                            + Sql.readable(target.queryString("SELECT current_user")) + ";");
        }
    }

    private static void seize(PgConnection target, String topic) {
        LeaderLock lock = new LeaderLock(target, "sink " + topic);
        for (int round = 0; !lock.trySeize(); round++) {
            if (round == 20) {
                throw Failures.transientFailure("another session on the target is still applying topic " + topic);
            }
            Waits.sleep(50);
        }
    }
}
