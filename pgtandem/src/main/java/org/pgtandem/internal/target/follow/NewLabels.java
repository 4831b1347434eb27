package org.pgtandem.internal.target.follow;

import static java.util.stream.Collectors.toSet;

import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;

/**
 * Adds a reading's new enum labels ahead of its other changes, since a label must be committed before a row or a default
 * can have it. Nothing is stored: the next change finds the labels on the target.
 */
final class NewLabels {
    private NewLabels() {}

    /** Adds the labels in a transaction of their own. What cannot be added is left for the next change to report. */
    static void add(PgConnection target, SourceReading reading) {
        Set<ObjectId> types = reading.model.all().stream()
                .filter(object -> object.kind() == Kind.LABEL && !reading.base.contains(object.id()))
                .map(label -> reading.model.parentOf(label).id())
                .filter(reading.base::contains)
                .collect(toSet());
        if (types.isEmpty()) {
            return;
        }
        TargetModel onTarget = new TargetModel(target, reading.changes, types, Set.of());
        Predicate<SchemaObject> isOther = object -> object.parent() == null && !types.contains(object.id());
        Rebase rebase = new Rebase(
                reading.base.without(isOther), reading.model.without(isOther), onTarget.model, onTarget.roots);
        SchemaModel current = rebase.current();
        SchemaModel wanted = current.with(rebase.wanted().all().stream()
                .filter(object -> object.kind() == Kind.LABEL && !current.contains(object.id()))
                .toList());
        target.inTransaction(() -> UserEventTriggers.withoutReplicated(target, () -> {
            for (SchemaStatement statement :
                    Differ.diff(current, wanted, Set.of()).statements()) {
                target.tryInSavepoint(statement.sql(), "42", "22");
            }
        }));
    }
}
