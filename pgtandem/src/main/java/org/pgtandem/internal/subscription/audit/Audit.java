package org.pgtandem.internal.subscription.audit;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.MissingDefaults;
import org.pgtandem.internal.subscription.SessionSignals;
import org.pgtandem.internal.subscription.apply.ApplierControl;
import org.pgtandem.internal.subscription.tables.RequestProcessor;
import org.pgtandem.internal.target.constraints.ReplicatedConstraints;
import org.pgtandem.internal.target.constraints.SuspendedConstraints;
import org.pgtandem.internal.target.sequence.SequenceMirror;
import org.pgtandem.internal.target.sequence.SequenceSetManager;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.TableLifecycle;
import org.pgtandem.internal.target.store.TableStore;
import org.pgtandem.internal.target.store.Upstream;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares the source's catalog with the subscription, and acts on the differences. Only the auditor's thread uses it.
 *
 * <p>The catalog is read as it is now, while the stream may be behind. So a difference is acted on only if it remains
 * after the applier has replayed all DDL up to the time of the reading.
 */
public final class Audit {
    private static final Logger LOG = LoggerFactory.getLogger(Audit.class);

    private final CommandContext context;
    private final ApplierControl applier;
    private final SequenceMirror sequences;
    private final StoredSubscription subscription;
    private final SubscriptionSettings settings;
    private final PgConnection source;
    private final PgConnection target;
    private final RequestProcessor requests;
    private final TableLifecycle lifecycle;
    private final TableStore tables;
    private final TableDrift drift;
    private final SchemaAudit schema;
    private final MissingDefinitions definitions;
    private final CatalogAudit catalog;
    private final List<String> warnings = new ArrayList<>();

    public Audit(
            CommandContext context,
            StoredSubscription subscription,
            ApplierControl applier,
            SequenceMirror sequences,
            BothSides<PgConnection> sides,
            RequestProcessor requests,
            CatalogAudit catalog,
            SessionSignals signals) {
        this.catalog = catalog;
        this.context = context;
        this.subscription = subscription;
        this.applier = applier;
        this.sequences = sequences;
        this.settings = subscription.settings();
        this.source = sides.source();
        this.target = sides.target();
        this.requests = requests;
        this.lifecycle = subscription.state(target).lifecycle(applier);
        this.tables = subscription.state(target).tables();
        this.drift = new TableDrift(source, target, subscription);
        this.definitions = new MissingDefinitions(context, subscription, applier, source, target, signals::workAdded);
        this.schema = new SchemaAudit(context, subscription, applier, source, target, signals::workAdded);
    }

    /**
     * Runs one audit, and throws if it finds a problem that needs the user. Returns false if the audit is incomplete
     * and must be repeated, for example because copies are still running.
     */
    boolean run() {
        warnings.clear();
        Upstream.save(source, target, subscription.id());
        bypassHandMadeTriggers();
        new SuspendedConstraints(target, subscription.id()).suspendUserAdded();

        if (!catalog.follow(Set.of())) {
            return false;
        }
        List<StoredTable> changed = drift.changedTables();
        if (settings.followsCatalog() && !changed.isEmpty()) {
            if (!catalog.follow(changed.stream().map(StoredTable::oid).collect(toSet()))) {
                return false;
            }
            changed = drift.changedTables();
        }
        long ddlCount = applier.ddlHistory().count();
        Relations relations = definitions.readRelations();
        List<Relation> unreplicated = drift.unreplicated(relations);
        boolean sequencesDiffer = sequenceSet(relations).differs();
        if (!changed.isEmpty() || !unreplicated.isEmpty() || sequencesDiffer) {
            if (settings.capturesDdl()) {
                applier.catchUp();
            } else if (catalog.isBehind()) {
                return false;
            }
        }
        changed.forEach(this::requeueUnlessAltered);
        handleNewTables(unreplicated);
        MissingDefaults.problem(source, this::keylessTables).ifPresent(problem -> {
            throw PgtandemException.blocked(problem);
        });
        if (!definitions.create(relations, ddlCount)) {
            return false;
        }
        if (sequencesDiffer) {
            updateSequences(relations, ddlCount);
        }
        if (settings.ddl() == DdlMode.OFF) {
            drift.requireNoBlockingDrift(relations);
            SchemaAudit.clearRepaired(new BothSides<>(source, target), subscription, Set.of());
            return true;
        }
        return schema.run();
    }

    CatalogAudit catalog() {
        return catalog;
    }

    List<String> warnings() {
        return List.copyOf(warnings);
    }

    /**
     * Bypasses the triggers and rules that were created by hand on the target and that the source has too. They may
     * have fired for replicated rows already, and we cannot tell which tables they wrote to, so all tables are marked
     * for verification.
     */
    private void bypassHandMadeTriggers() {
        List<String> bypassed =
                new ReplicatedConstraints(target, subscription.id()).recordMatching(source, !settings.capturesDdl());
        if (!bypassed.isEmpty()) {
            LOG.warn(
                    "bypassed {}, which the source has too, and which may have acted on replicated rows",
                    Lists.abbreviate(bypassed));
            subscription.state(target).verifyMarks().mark(tables.oids(), applier.position());
        }
    }

    private List<Long> keylessTables() {
        return tables.all().stream()
                .filter(table -> table.logged() && table.layout().key().isEmpty())
                .map(StoredTable::oid)
                .toList();
    }

    private void requeueUnlessAltered(StoredTable table) {
        if (lifecycle.driftFound(table)) {
            LOG.warn("table {} has changed on the source in a way that the stream does not show", table.name());
        }
    }

    private void handleNewTables(List<Relation> unreplicated) {
        if (unreplicated.isEmpty()) {
            return;
        }
        if (settings.ddl() == DdlMode.OFF) {
            warnings.add("these tables on the source match the selection but are not replicated: "
                    + Lists.abbreviate(unreplicated.stream().map(Relation::name).toList())
                    + "; `pgtandem add` adds them");
            return;
        }
        Set<Long> listed = Set.copyOf(tables.oids());
        List<Relation> missed = unreplicated.stream()
                .filter(table -> !listed.contains(table.oid()))
                .toList();
        if (!missed.isEmpty()) {
            requests.addNewTables(missed);
        }
    }

    private SequenceSetManager sequenceSet(Relations relations) {
        return new SequenceSetManager(source, target, subscription, Mapping.of(context), relations);
    }

    /**
     * Updates the set of replicated sequences. They are matched by name, which is valid only if no DDL has been
     * replayed since the catalog was read.
     */
    private void updateSequences(Relations relations, long ddlCount) {
        SequenceSetManager manager = sequenceSet(relations);
        if (manager.hasWork()) {
            applier.betweenTransactions(List.of(), () -> {
                if (applier.ddlHistory().count() == ddlCount
                        && sequenceSet(relations).update()) {
                    sequences.reload(target);
                }
            });
        }
        manager.setByOtherSources().stream().findFirst().ifPresent(claim -> {
            throw PgtandemException.blocked(claim.sequenceProblem());
        });
        List<TableName> missing = manager.missingOnTarget();
        if (!missing.isEmpty() && applier.ddlHistory().count() == ddlCount) {
            warnings.add("the target lacks these sequences of the source: " + Lists.abbreviate(missing));
        }
    }
}
