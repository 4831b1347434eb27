package org.pgtandem.internal.subscription.audit;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.MissingDefaults;
import org.pgtandem.internal.subscription.sync.SessionContext;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.sequence.SequenceSetManager;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares the source's catalog with the subscription, and acts on what it finds. Only the auditor's thread uses it.
 *
 * <p>The catalog is read as it is now, and the stream may be behind. So what looks wrong is acted on only if it still
 * does once the applier has replayed all DDL up to that reading.
 */
final class Audit {
    private static final Logger LOG = LoggerFactory.getLogger(Audit.class);

    private final SessionContext sessionContext;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final PgConnection source;
    private final PgConnection target;
    private final Consumer<List<Long>> onChange;
    private final TableStore tables;
    private final TableDrift drift;
    private final SchemaAudit schema;
    private final MissingDefinitions definitions;
    private final List<String> warnings = new ArrayList<>();

    /** @param onChange told of tables whose stored state has changed */
    Audit(SessionContext sessionContext, PgConnection source, PgConnection target, Consumer<List<Long>> onChange) {
        this.sessionContext = sessionContext;
        this.subscription = sessionContext.subscription();
        this.settings = subscription.settings();
        this.source = source;
        this.target = target;
        this.onChange = onChange;
        this.tables = subscription.state(target).tables();
        this.drift = new TableDrift(source, target, subscription);
        this.definitions = new MissingDefinitions(sessionContext, source, target, () -> onChange.accept(List.of()));
        this.schema = new SchemaAudit(sessionContext, source, target, () -> onChange.accept(List.of()));
    }

    /** Throws what needs a person. Returns false if some of the comparison has to wait for copies. */
    boolean run() {
        warnings.clear();
        Upstream.note(source, target, subscription.id());
        setAsideTriggersMadeByHand();
        new SuspendedConstraints(target, subscription.id()).takeNew();

        long commands = sessionContext.applier().ddlHistory().count();
        List<StoredTable> changed = drift.changedTables();
        Relations relations = definitions.readRelations();
        List<Relation> unreplicated = drift.unreplicated(relations);
        boolean sequencesDiffer = sequenceSet(relations).differs();
        if (settings.capturesDdl() && (!changed.isEmpty() || !unreplicated.isEmpty() || sequencesDiffer)) {
            sessionContext.catchUp();
        }
        changed.forEach(this::requeueUnlessAltered);
        handleNewTables(unreplicated);
        MissingDefaults.problem(source, this::keylessTables).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        if (!definitions.create(relations, commands)) {
            return false;
        }
        if (sequencesDiffer) {
            updateSequences(relations, commands);
        }
        if (settings.ddl() == DdlMode.OFF) {
            drift.requireNoneThatBlocks(relations);
            SchemaAudit.clearRepaired(new BothSides<>(source, target), subscription, Set.of());
            return true;
        }
        return schema.run();
    }

    List<String> warnings() {
        return List.copyOf(warnings);
    }

    /** Such a trigger may have fired for some rows already, and nothing tells which tables it wrote to. */
    private void setAsideTriggersMadeByHand() {
        List<String> late =
                new ReplicatedConstraints(target, subscription.id()).matchWith(source, !settings.capturesDdl());
        if (!late.isEmpty()) {
            LOG.warn(
                    "set aside {}, which the source has too, and which may have acted on replicated rows",
                    Lists.some(late));
            tables.markNeedsVerify(tables.oids(), sessionContext.applier().position());
        }
    }

    private List<Long> keylessTables() {
        return tables.all().stream()
                .filter(table -> table.streams() && table.layout().key().isEmpty())
                .map(StoredTable::oid)
                .toList();
    }

    private void requeueUnlessAltered(StoredTable table) {
        List<Long> oids = List.of(table.oid());
        boolean requeued = sessionContext.applier().between(oids, () -> {
            boolean unaltered = tables.some(oids).equals(List.of(table));
            if (unaltered) {
                target.inTransaction(() -> tables.requeue(oids));
            }
            return unaltered;
        });
        if (requeued) {
            LOG.warn("table {} has changed on the source in a way that the stream does not carry", table.name());
            onChange.accept(oids);
        }
    }

    private void handleNewTables(List<Relation> unreplicated) {
        if (unreplicated.isEmpty()) {
            return;
        }
        if (settings.ddl() == DdlMode.OFF) {
            warnings.add("these tables on the source match the selection but are not replicated: "
                    + Lists.some(unreplicated.stream().map(Relation::name).toList()) + "; `pgtandem add` adds them");
            return;
        }
        Set<Long> listed = Set.copyOf(tables.oids());
        List<Relation> missed = unreplicated.stream()
                .filter(table -> !listed.contains(table.oid()))
                .toList();
        if (!missed.isEmpty()) {
            onChange.accept(new RequestProcessor(
                            sessionContext.context(), subscription, source, target, sessionContext.reporter())
                    .adopt(missed, (oids, work) -> sessionContext.applier().between(oids, work)));
        }
    }

    private SequenceSetManager sequenceSet(Relations relations) {
        return new SequenceSetManager(source, target, subscription, Mapping.of(sessionContext.context()), relations);
    }

    /** Sequences are matched by name, which holds only while no DDL has come since the catalog was read. */
    private void updateSequences(Relations relations, long commands) {
        SequenceSetManager seen = sequenceSet(relations);
        if (seen.hasWork()) {
            sessionContext.applier().between(List.of(), () -> {
                if (sessionContext.applier().ddlHistory().count() == commands
                        && sequenceSet(relations).update()) {
                    sessionContext.sequences().reload(target);
                }
            });
        }
        seen.contested().stream().findFirst().ifPresent(claim -> {
            throw PgtandemException.blocked(claim.onSequence());
        });
        List<TableName> lacking = seen.lacking();
        if (!lacking.isEmpty() && sessionContext.applier().ddlHistory().count() == commands) {
            warnings.add("the target lacks these sequences of the source: " + Lists.some(lacking));
        }
    }
}
