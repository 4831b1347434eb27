package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.BiPredicate;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.source.decode.Tuple;
import org.pgtandem.model.Conflict;

/**
 * Handles a single change that the target has refused. It determines the kind of conflict, and can resolve the conflict
 * in the source's favour.
 */
final class ConflictResolver {

    /**
     * The result of examining a refused change.
     *
     * @param row the target's row that the change conflicts with
     * @param index the name of the violated unique index, or an empty string
     */
    private record Finding(ConflictDetail conflict, Optional<ConflictingRows.Found> row, String index) {}

    private final Pipeline pipeline;
    private final TableWriter writer;
    private final ConflictingRows rows;
    private final RowChange original;

    ConflictResolver(Pipeline pipeline, TableWriter writer, RowChange change) {
        this.pipeline = pipeline;
        this.writer = writer;
        this.rows = new ConflictingRows(pipeline.flushedConnection(), writer.binding());
        this.original = change;
    }

    /**
     * Runs work that rolls itself back on failure, and returns the failure if there is one. A transient failure is
     * thrown instead.
     */
    static Optional<RuntimeException> refusalOf(Runnable work) {
        try {
            work.run();
            return Optional.empty();
        } catch (RowCountException mismatch) {
            return Optional.of(mismatch);
        } catch (DatabaseException failure) {
            if (failure.isTransientOrDiskFull()) {
                throw failure;
            }
            return Optional.of(failure);
        }
    }

    BatchRejectedException reject(RuntimeException refusal) {
        return new BatchRejectedException(examine(original, refusal).conflict());
    }

    /**
     * Resolves the conflict in the source's favour. It removes one obstacle after another, because a row that replaces
     * one colliding row may still collide with another. If the same obstacle appears twice, the remedy did not work:
     * the batch is then rejected, and the transaction's rollback undoes all remedies.
     *
     * @param bypassCheck bypasses a replicated constraint if that is what refused the change, and returns whether it
     *     did
     */
    void resolveForSource(
            RuntimeException firstRefusal,
            ConflictCounts conflictCounts,
            BiPredicate<RuntimeException, RowChange> bypassCheck) {
        List<Finding> resolved = new ArrayList<>();
        RowChange change = original;
        Optional<RuntimeException> refusal = Optional.of(firstRefusal);
        while (refusal.isPresent()) {
            Finding finding = examine(change, refusal.get());
            if (resolved.stream().anyMatch(earlier -> isSameObstacle(earlier, finding))) {
                throw rejectionNeedingCopy(finding);
            }
            resolved.add(finding);
            RowChange next = remedy(change, finding);
            if (finding.conflict().kind() == Conflict.Kind.UNIQUE_COLLISION) {
                // The source may still have the row that is deleted here, with another value in the unique column.
                conflictCounts.markPossiblyDiverged(original.table());
                // The delete has its own savepoint so that it stays in effect if the write fails again, since another
                // row can collide too.
                refusalOf(() -> pipeline.inSavepoint(
                                () -> rows.delete(pipeline, finding.row().orElseThrow())))
                        .ifPresent(failure -> {
                            pipeline.send();
                            throw reject(failure);
                        });
            }
            do {
                refusal = refusalOf(() ->
                        pipeline.inSavepoint(() -> writer.prepare(List.of(next)).addTo(pipeline, new HashMap<>())));
                pipeline.send();
            } while (refusal.isPresent() && bypassCheck.test(refusal.get(), next));
            change = next;
        }
        conflictCounts.add(resolved.get(0).conflict());
        resolved.forEach(finding -> conflictCounts.logAtCommit(describeResolution(finding.conflict())));
    }

    private RowChange remedy(RowChange change, Finding finding) {
        return switch (finding.conflict().kind()) {
            case INSERT_EXISTS -> change.asUpdate();
            case UPDATE_MISSING -> {
                Tuple row = newRow(change);
                // The row cannot be inserted if a TOAST value is missing. Nor can it without a key, because the target
                // may have the row with other values.
                if (writer.binding().keyless || row.hasUnchanged(writer.binding().writtenIndexes)) {
                    throw rejectionNeedingCopy(finding);
                }
                yield change.asInsert(row);
            }
            case UNIQUE_COLLISION -> {
                if (finding.row().isEmpty()) {
                    throw rejectionNeedingCopy(finding);
                }
                yield change;
            }
            case DELETE_MISSING, CONSTRAINT, PERMISSION, OTHER -> throw new BatchRejectedException(finding.conflict());
        };
    }

    private Finding examine(RowChange change, RuntimeException refusal) {
        Conflict.Kind kind = ConflictDetail.kindOf(refusal);
        String cause = ConflictDetail.causeOf(refusal);
        Optional<ConflictingRows.Found> withSameKey = rows.withKeyOf(change.keyTuple());
        if (kind == Conflict.Kind.UPDATE_MISSING && withSameKey.isPresent()) {
            return finding(
                    Conflict.Kind.OTHER, "A trigger or rule on the target discarded the change.", withSameKey, "");
        }
        if (kind != Conflict.Kind.UNIQUE_COLLISION) {
            return finding(kind, cause, withSameKey, "");
        }
        if (change.isInsert() && withSameKey.isPresent()) {
            return finding(Conflict.Kind.INSERT_EXISTS, cause, withSameKey, "");
        }
        Optional<String> index = ((DatabaseException) refusal).constraint();
        Optional<ConflictingRows.Found> other = index.filter(name -> change.after() != null)
                .flatMap(name -> rows.collidingWith(newRow(change), name, withSameKey));
        return finding(kind, cause, other, index.orElse(""));
    }

    private Finding finding(Conflict.Kind kind, String cause, Optional<ConflictingRows.Found> row, String index) {
        RowText text = new RowText(writer.binding());
        String key = text.key(original);
        ConflictDetail conflict = new ConflictDetail(
                kind,
                writer.sourceName(),
                original.verb() + " of " + key,
                Optional.of(key),
                original.commit(),
                original.lsnOrXid(),
                cause,
                Optional.of(text.row(original)),
                row.map(ConflictingRows.Found::text));
        return new Finding(conflict, row, index);
    }

    /**
     * Returns the change's new row. Unchanged TOAST values that are part of the replica identity are filled in from the
     * old row.
     */
    private Tuple newRow(RowChange change) {
        return requireNonNull(change.after()).withUnchangedFrom(change.keyTuple(), writer.binding().writtenIndexes);
    }

    private BatchRejectedException rejectionNeedingCopy(Finding finding) {
        return new BatchRejectedException(finding.conflict(), OptionalLong.of(original.table()));
    }

    private static boolean isSameObstacle(Finding first, Finding second) {
        return first.conflict().kind() == second.conflict().kind()
                && first.index().equals(second.index())
                && (first.index().isEmpty() || first.row().equals(second.row()));
    }

    private static String describeResolution(ConflictDetail conflict) {
        String verb = conflict.kind() == Conflict.Kind.INSERT_EXISTS ? "overwrote " : "deleted ";
        return "the source wins " + conflict.kind() + " in table " + conflict.table() + ": "
                + conflict.targetRow().map(row -> verb + row + " to write ").orElse("inserted ")
                + conflict.sourceRow().orElseThrow();
    }
}
