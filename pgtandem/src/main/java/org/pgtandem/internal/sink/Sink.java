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
import org.pgtandem.internal.util.JsonObject;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.model.TopicRecord;

/**
 * One database session of a {@code TopicSink} on its target. It applies each record exactly once, because it stores the
 * next offset in the same transaction as the rows.
 *
 * <p>One thread at a time uses a sink, but any thread may {@link #close} it. The session holds the topic's leader lock
 * on the target until it disconnects. It terminates the previous holder to get that lock, so a frozen predecessor can
 * neither block it nor commit. After any exception the sink must be closed, which rolls back. A new sink then returns
 * the {@link #offset} from which to resume.
 */
public final class Sink implements AutoCloseable {
    private final PgConnection target;
    private final String topic;
    private final SinkStore store;
    private final SinkApplier applier;
    private SinkStore.TopicPosition stored;
    private SinkStore.TopicPosition next;
    private @Nullable String sourceTime;

    private Sink(PgConnection target, String topic, Set<Long> skippedDdl) {
        requireUsableTarget(target);
        acquireLeaderLock(target, topic);
        SuspendedConstraints.actAsReplica(target);
        this.target = WriteConnections.tune(target);
        this.topic = topic;
        this.store = new SinkStore(target, topic);
        this.stored = store.load();
        this.next = stored;
        this.applier = new SinkApplier(target, topic, Mapping.IDENTITY, skippedDdl);
    }

    /**
     * Connects to the target and takes the topic's lock.
     *
     * @param skippedDdl the numbers of the records whose DDL the user has run by hand
     */
    public static Sink open(Endpoint endpoint, String topic, Set<Long> skippedDdl) {
        PgConnection target = PgConnection.open(endpoint, "pgtandem sink");
        try {
            return new Sink(target, topic, skippedDdl);
        } catch (RuntimeException failure) {
            target.close();
            throw failure;
        }
    }

    /** Returns the offset before which all records are committed on the target. */
    public long offset() {
        return stored.offset();
    }

    /**
     * Applies the next records, and commits up to the end of the last complete transaction. The remaining records stay
     * uncommitted until a later call.
     *
     * @param oneByOne whether to commit each source transaction separately, so that a failure leaves all earlier ones
     *     applied
     */
    public void apply(List<TopicRecord> entries, boolean oneByOne) {
        List<TopicRecord> unapplied =
                entries.stream().filter(entry -> !isApplied(entry)).toList();
        List<JsonObject> lines = unapplied.stream().map(this::parse).toList();
        int lastEnd = IntStream.range(0, lines.size())
                .filter(index -> canCommitAfter(lines.get(index)))
                .max()
                .orElse(-1);
        try {
            for (int index = 0; index < lines.size(); index++) {
                JsonObject event = lines.get(index);
                apply(unapplied.get(index), event);
                if (index == lastEnd
                        || endsDescription(event)
                        || (event.text("op").equals("commit") && (oneByOne || applier.hasChangedSchema()))) {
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

    /**
     * Returns whether a record was already applied. The offset alone cannot show that, because a re-created topic
     * starts at offset 0 again.
     */
    private boolean isApplied(TopicRecord entry) {
        return entry.offset() < next.offset()
                && entry.streamId().equals(next.stream())
                && entry.number() < next.number();
    }

    private void apply(TopicRecord entry, JsonObject event) {
        requireNext(entry);
        try {
            applier.apply(entry, event);
            sourceTime = event.text("op").equals("commit") ? event.text("time") : sourceTime;
        } catch (JsonObject.Malformed malformed) {
            throw refusal(entry, malformed);
        }
        next = new SinkStore.TopicPosition(entry.streamId(), entry.offset() + 1, entry.number() + 1);
    }

    private void commit() {
        applier.connection();
        store.advance(stored, next, sourceTime);
        applier.commit();
        stored = next;
    }

    /**
     * Returns whether the target may commit after this event. That includes any snapshot row, because a snapshot can be
     * of any size, and an interrupted one is delivered again after a truncation.
     */
    private static boolean canCommitAfter(JsonObject event) {
        return event.text("op").equals("commit")
                || event.text("op").equals("snapshot")
                || event.text("op").equals("sequence")
                || endsDescription(event);
    }

    private static boolean endsDescription(JsonObject event) {
        return event.text("op").equals("schema") && event.flag("last");
    }

    private JsonObject parse(TopicRecord entry) {
        try {
            JsonObject event = JsonObject.parse(entry.line());
            event.text("op");
            return event;
        } catch (JsonObject.Malformed malformed) {
            throw refusal(entry, malformed);
        }
    }

    private PgtandemException refusal(TopicRecord entry, JsonObject.Malformed malformed) {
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
            throw PgtandemException.blocked(
                    Problem.of(
                            "topic " + topic + " has record " + entry.number() + " at offset " + entry.offset()
                                    + ", where the target needs record " + next.number(),
                            entry.number() > next.number()
                                    ? "The records in between were deleted, as by retention or compaction, or were filtered out."
                                    : "The record has arrived a second time, so the topic was not written or read exactly once.",
                            "Replace the target with a copy of a target that has applied more of the topic, or start a new stream on a new topic."));
        }
    }

    private static void requireUsableTarget(PgConnection target) {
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

    private static void acquireLeaderLock(PgConnection target, String topic) {
        LeaderLock lock = new LeaderLock(target, "sink " + topic);
        for (int attempt = 0; !lock.tryAcquireOrTerminateHolder(); attempt++) {
            if (attempt == 20) {
                throw Failures.transientFailure("another session on the target is still applying topic " + topic);
            }
            Waits.sleep(50);
        }
    }
}
