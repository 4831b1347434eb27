package org.pgtandem.internal.target.ddl;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.schema.SchemaStatement;
import org.pgtandem.internal.target.schema.StepRunner;
import org.pgtandem.internal.target.store.PendingIndex;
import org.pgtandem.internal.target.store.SchemaStep;
import org.pgtandem.internal.target.store.StepStore;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.store.SubscriptionState;

/**
 * Decides which new indexes are built in the background, and what a later change of the schema does with those that are
 * not finished. All this happens in the open transaction, on the applier's thread or while there is no applier.
 *
 * <p>The target has a step of kind {@link SchemaStep#NEW_INDEX} for each such index.
 * A plan takes an unfinished index for one that the target does without, and has no statement for it. So each later
 * change must be made through {@link #around}.
 */
public final class DeferredIndexes {
    /** On a smaller table, even a costly kind of index is soon built, and needs no wait for the target's readers. */
    private static final long LARGE_TABLE_BYTES = 16 << 20;

    private final PgConnection target;
    private final String id;
    private final SubscriptionState state;
    private final StepStore steps;

    public DeferredIndexes(PgConnection target, String id) {
        this.target = target;
        this.id = id;
        this.state = new SubscriptionState(target, id);
        this.steps = state.steps();
    }

    /**
     * Stores a step in place of a statement, if that only adds an index to a large table that is in use. Returns false
     * if the caller must run the statement: as for a constraint's index, and that of a partitioned table, which has no
     * size.
     *
     * @param sql the statement's text, for the target's version
     * @param later the statements that follow it in its plan
     */
    public boolean tryDefer(SchemaStatement statement, String sql, List<SchemaStatement> later) {
        SchemaObject index = statement.subject();
        SchemaObject table = statement.root();
        if (statement.effect() != SchemaStatement.Effect.BUILDS_INDEX
                || index.kind() != Kind.INDEX
                || table.kind() != Kind.TABLE
                || table.has(Property.UNLOGGED)
                || !isReady(table.id().oid())
                || !isLarge(table)
                || !isFree(table, index)
                || later.stream().anyMatch(other -> uses(other, statement))) {
            return false;
        }
        steps.append(
                SchemaStep.Stage.INDEX,
                SchemaStep.NEW_INDEX,
                Sql.readable(table.schema()) + "." + Sql.readable(index.name()),
                sql,
                List.of(table.id().oid()));
        return true;
    }

    /**
     * Makes a change of the schema. For each unfinished index, one of these holds:
     *
     * <ul>
     *   <li>The change drops it. It is never built.
     *   <li>The change alters no more than its comment. Its step is hidden from {@link PendingSteps} meanwhile, so it
     *       stays in the background. The build starts again if the change has to lock the table.
     *   <li>The change adds a foreign key that needs it. It is built first.
     *   <li>{@link PendingSteps} builds it first, if the change concerns its table or anything else that it names.
     * </ul>
     *
     * @param before the source's objects that are changed or dropped, as they were
     * @param after the source's objects that are changed or created, as they are now
     */
    public <T> T around(SchemaModel before, SchemaModel after, Supplier<T> change) {
        List<SchemaStep> hidden = new ArrayList<>();
        for (PendingIndex index : steps.newIndexes()) {
            prepare(index, before, after).ifPresent(hidden::add);
        }
        T result = change.get();
        hidden.forEach(step -> steps.append(step.stage(), step.kind(), step.name(), step.script(), step.tables()));
        return result;
    }

    /** Returns the index's step if it has been taken out of the store. */
    private Optional<SchemaStep> prepare(PendingIndex index, SchemaModel before, SchemaModel after) {
        Optional<SchemaObject> old = find(index, before);
        Optional<SchemaObject> now = old.flatMap(found -> after.find(found.id()));
        SchemaStep step = index.step();
        if (now.isPresent() && now.get().differsFrom(old.orElseThrow(), Property.COMMENT)) {
            step = steps.replaceScript(step, index.scriptWithComment(now.get().find(Property.COMMENT)));
        }
        if (!isReady(index.tableOid())) {
            // The table's copy may be building the index, and PendingSteps knows how to cancel that.
            return Optional.empty();
        }
        if (old.isPresent() && now.isEmpty()) {
            index.abandon();
        } else if (backsForeignKey(index, before, after)) {
            new StepRunner(target, id).runInOpenTransaction(step);
        } else if ((old.isPresent() ? isSame(index, old.get(), after) : renamesNothing(before, after))
                && !isAwaited(index)
                && steps.tryDelete(step)) {
            return Optional.of(step);
        }
        return Optional.empty();
    }

    /** Whether a new foreign key refers to columns of a unique index. It need not change their table. */
    private static boolean backsForeignKey(PendingIndex index, SchemaModel before, SchemaModel after) {
        ObjectId table = ObjectId.ofRelation(index.tableOid());
        Set<String> indexed = SqlText.of(index.definition()).names();
        return index.isUnique()
                && after.all().stream()
                        .filter(key -> key.isForeignKey() && !before.contains(key.id()))
                        .filter(key -> key.dependencies().stream()
                                .anyMatch(used -> used.withoutNumber().equals(table)))
                        .anyMatch(key -> indexed.containsAll(referencedColumns(key)));
    }

    private static Set<String> referencedColumns(SchemaObject key) {
        SqlText definition = SqlText.of(key.text(Property.DEFINITION));
        int name = definition.find("references") + 1;
        int open = name + 2 * definition.nameAt(name).size() - 1;
        Set<String> columns = new HashSet<>(
                definition.part(open, definition.closingParenthesis(open)).names());
        columns.remove("period");
        return columns;
    }

    private static boolean renamesNothing(SchemaModel before, SchemaModel after) {
        return after.all().stream()
                .allMatch(now -> before.find(now.id())
                        .map(old -> old.sqlName().equals(now.sqlName()))
                        .orElse(true));
    }

    private static Optional<SchemaObject> find(PendingIndex index, SchemaModel model) {
        return model.partsOf(ObjectId.ofRelation(index.tableOid()), Kind.INDEX).stream()
                .filter(part -> part.name().equals(index.name()))
                .findFirst();
    }

    /** The definition's text is compared too, because it changes with the names of the table, its columns and functions. */
    private static boolean isSame(PendingIndex index, SchemaObject old, SchemaModel after) {
        SchemaObject now = after.get(old.id());
        return now.text(Property.DEFINITION).equals(index.definition())
                && old.changedKeys(now).stream().allMatch(Property.COMMENT::equals)
                && after.partsOf(now.id()).isEmpty();
    }

    /** Whether a step of another kind concerns the same table, and may need the index if it is run early. */
    private boolean isAwaited(PendingIndex index) {
        return steps.all().stream().anyMatch(step -> step.mayNeed(index.step()));
    }

    private boolean isReady(long table) {
        return state.tables().withOids(List.of(table)).stream().anyMatch(StoredTable::isReady);
    }

    boolean isLarge(SchemaObject table) {
        return target.queryBoolean("SELECT pg_table_size(to_regclass(?)) >= ?", table.sqlName(), LARGE_TABLE_BYTES);
    }

    /** If the name is taken, the statement is to fail at once, where the user can skip it. */
    private boolean isFree(SchemaObject table, SchemaObject index) {
        return target.queryBoolean(
                "SELECT to_regclass(?) IS NULL", Sql.identifier(table.schema()) + "." + index.sqlName());
    }

    /**
     * Whether a statement may need the index that another creates. Those that attach it, comment on it, or make it the
     * replica identity name it. Attaching a partition looks for a matching index, and a foreign key depends on one.
     */
    private static boolean uses(SchemaStatement statement, SchemaStatement creation) {
        SchemaObject index = creation.subject();
        ObjectId table = creation.root().id();
        return SqlText.of(statement.sql()).names().contains(index.name())
                || (statement.subject().kind() == Kind.INHERITANCE
                        && statement.root().id().equals(table))
                || statement.subject().dependencies().contains(index.id());
    }
}
