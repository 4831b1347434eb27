package org.pgtandem.internal.target.follow;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.source.ddl.DdlLog;
import org.pgtandem.internal.target.ddl.PlanRunner;
import org.pgtandem.internal.target.schema.SchemaObjects.ListedObject;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionStore;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Lets the user skip single statements of a change that comes from a reading, which has no commands to skip. */
final class StatementSkips implements PlanRunner.Origin {
    private static final Logger LOG = LoggerFactory.getLogger(StatementSkips.class);

    private final PgConnection target;
    private final StoredSubscription subscription;
    private final SourceReading reading;
    private SchemaModel current = SchemaModel.EMPTY;
    private SchemaModel wanted = SchemaModel.EMPTY;

    StatementSkips(PgConnection target, StoredSubscription subscription, SourceReading reading) {
        this.target = target;
        this.subscription = subscription;
        this.reading = reading;
    }

    /** Sets the models between which the next statements lead. */
    void between(SchemaModel from, SchemaModel to) {
        this.current = from;
        this.wanted = to;
    }

    @Override
    public boolean skips(SchemaStatement statement) {
        if (!canBeSkipped(statement) || !new SubscriptionStore(target).skipsDdl(subscription.id(), skipId(statement))) {
            return false;
        }
        LOG.warn("skipped {}, as requested", SqlText.of(statement.sql()));
        // Recording the skip keeps the resulting difference from blocking a second time.
        subscription
                .state(target)
                .baseline()
                .recordSkip(Set.copyOf(
                        List.of(statement.subject().name(), statement.root().name())));
        return true;
    }

    @Override
    public PgtandemException blocked(SchemaStatement statement, String cause, String fix) {
        String skipId = skipId(statement);
        return FailureOrigin.ofDdl(skipId, Lsn.ZERO)
                .blocked(Problem.of(
                                "could not make a change of the source's schema on the target",
                                cause + "\nThe statement was: " + SqlText.of(statement.sql()),
                                canBeSkipped(statement)
                                        ? (fix.endsWith("\n") ? fix : fix + " ")
                                                + "Or run `pgtandem skip` to do without the statement."
                                        : fix.strip())
                        .at(null, skipId, null));
    }

    /** Rows are written by name. If a table or column did not get its name, they would go to whatever has that name. */
    private boolean canBeSkipped(SchemaStatement statement) {
        SchemaObject subject = statement.subject();
        Optional<String> name = wanted.find(subject.id()).map(SchemaObject::sqlName);
        return !Set.of(Kind.SCHEMA, Kind.TABLE, Kind.COLUMN).contains(subject.kind())
                || name.isEmpty()
                || name.equals(current.find(subject.id()).map(SchemaObject::sqlName));
    }

    /** The root's version is part of the id, so that a skip does not cover the same statement in a later change. */
    private String skipId(SchemaStatement statement) {
        String version = Optional.ofNullable(
                        reading.changes.written.get(statement.root().id()))
                .map(ListedObject::version)
                .orElse("");
        return DdlLog.SKIP_ID_PREFIX
                + Integer.toHexString((statement.subject().id() + version + statement.sql()).hashCode());
    }
}
