package org.pgtandem.internal.subscription.sync;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TableMapping;
import org.pgtandem.internal.mapping.TableMatch;
import org.pgtandem.internal.mapping.TargetTables;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.catalog.HashPartitions;
import org.pgtandem.internal.pg.catalog.PlannerCalls;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.Publication;
import org.pgtandem.internal.target.columns.OwnValues;
import org.pgtandem.internal.target.follow.CatalogFollower;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.model.PgtandemException;

/**
 * Three definitions of a table that have been checked against each other: the stored one, the one that the copy's
 * snapshot sees on the source, and the one on the target.
 *
 * @param ownValues keeps the values of the columns in which the target's definition goes beyond the others
 */
record AgreedDefinitions(
        StoredTable stored, Table source, TableMapping mapping, Table target, String condition, OwnValues ownValues) {
    /**
     * Checks the definitions, after adding new columns to the target's table. Blocks the table if its rows could not be
     * copied, or if its later changes could not be replicated.
     */
    static AgreedDefinitions verify(
            CommandContext context,
            CopyWorker worker,
            StoredTable stored,
            SourceSnapshot snapshot,
            CatalogFollower catalog) {
        Table source = snapshot.table(stored.oid()).orElseThrow(stored::blockedAsDropped);
        PlannerCalls.requireSafeToQuery(worker.source(), source);
        String condition = condition(worker, stored);
        if (stored.logged() && !source.hasUsableIdentity()) {
            throw stored.blocked(
                    "has lost its key on the source",
                    "Its UPDATEs and DELETEs fail there while it is published.",
                    "Give it a primary key, or run with --keyless full.");
        }
        TableMapping mapping = Mapping.of(context)
                .table(source, worker.source().major(), stored.mapping().filter());
        if (!mapping.equals(stored.mapping()) && catalog.isBehind(worker.target())) {
            throw Failures.transientFailure("the target's schema has yet to follow a change of the source's");
        }
        boolean renamed = !mapping.targetName().equals(stored.targetName());
        if (!renamed) {
            new NewColumns(context, worker, stored).add(source);
        }
        Optional<Table> target = TargetTables.find(worker.target(), mapping.targetName());
        List<String> obstacles =
                new ArrayList<>(target.map(found -> TableMatch.incompatibilities(source, mapping.layout(), found))
                        .orElse(List.of("The target has no table " + mapping.targetName() + ".")));
        boolean changed = !mapping.equals(stored.mapping());
        if (changed && target.isPresent() && !worker.subscription().settings().noSchema()) {
            obstacles.addAll(TableMatch.differences(source, target.get()));
        }
        // The new name may belong to an unrelated table on the target, whose rows must not be replaced.
        if (renamed
                && (TargetTables.find(worker.target(), stored.targetName()).isPresent()
                        || worker.state().tables().hasName(mapping.targetName()))) {
            obstacles.add("It is now called " + source.name() + ", and the target's table must be renamed likewise.");
        }
        if (!obstacles.isEmpty()) {
            throw stored.blocked(
                    changed ? "has changed its definition on the source" : "does not match on the target",
                    String.join(" ", obstacles),
                    "Make the target's table match the source's. It is then copied again.");
        }
        HashPartitions.problem(worker.target(), target.orElseThrow()).ifPresent(problem -> {
            throw PgtandemException.blocked(problem.at(stored.name().toString(), null, null));
        });
        OwnValues ownValues = new OwnValues(
                worker.source(),
                worker.target(),
                worker.subscription().id(),
                stored,
                source,
                mapping.layout(),
                target.orElseThrow());
        // A repair deletes only some rows, and checks those.
        if (!stored.isRepairing()) {
            ownValues.requireNothingLost();
        }
        return new AgreedDefinitions(stored, source, mapping, target.orElseThrow(), condition, ownValues);
    }

    /**
     * Returns the condition that selects the rows to copy. For a published table this is the publication's own row
     * filter, so that the copy cannot disagree with the stream.
     */
    private static String condition(CopyWorker worker, StoredTable stored) {
        if (!stored.logged()) {
            return stored.mapping().condition();
        }
        return new Publication(worker.source(), worker.subscription())
                .rowFilter(stored.publicationRelOid())
                .orElseThrow(() -> stored.blocked(
                        "was taken out of our publication on the source",
                        "Its changes since then may be missing from the stream.",
                        "Run `pgtandem resync " + stored.name()
                                + "` to publish and copy it again, or `pgtandem remove`."));
    }
}
