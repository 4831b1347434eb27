package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * One DDL command that ran on the source, with everything that our trigger recorded about it. Immutable.
 *
 * @param skipId identifies the command, for {@code pgtandem skip}
 * @param commit the commit LSN of its transaction
 * @param nested whether it ran inside another command, so that row changes may lie between the two in the stream
 * @param text the statement; empty if it could not be found
 * @param failure why the trigger could not record the command
 * @param subjects for each object that it created or altered, the OID of the relation that the object is or belongs to,
 *     or 0
 * @param indexName the name on the source of the index that it created
 * @param dependencies the relations that those objects depend on
 * @param inputs the relations that its materialized view reads; 0 means that the view may read any relation
 * @param delta the objects that it changed; empty if the model cannot tell what it did, so that only its text can
 */
public record DdlCommand(
        int xid,
        String skipId,
        Lsn commit,
        boolean nested,
        DdlSessionContext sessionContext,
        Optional<SqlText> text,
        Optional<String> failure,
        List<Long> subjects,
        Optional<String> indexName,
        List<DroppedObject> dropped,
        Map<Long, RelationInfo> relations,
        Set<Long> dependencies,
        Set<Long> inputs,
        Optional<SchemaDelta> delta) {
    public String tag() {
        return sessionContext.tag();
    }

    /**
     * Returns the statement without any password, for use in messages, or the command tag if the statement is unknown.
     */
    public String summary() {
        return text.map(SqlText::toString).orElse(tag());
    }

    public DdlCommand with(
            Optional<SqlText> newText, Optional<String> newFailure, Map<Long, RelationInfo> newRelations) {
        return new DdlCommand(
                xid,
                skipId,
                commit,
                nested,
                sessionContext,
                newText,
                newFailure,
                subjects,
                indexName,
                dropped,
                newRelations,
                dependencies,
                inputs,
                delta);
    }

    public DdlCommand withDelta(Optional<SchemaDelta> newDelta) {
        return new DdlCommand(
                xid,
                skipId,
                commit,
                nested,
                sessionContext,
                text,
                failure,
                subjects,
                indexName,
                dropped,
                relations,
                dependencies,
                inputs,
                newDelta);
    }

    /** Whether the command fills a materialized view. */
    public boolean populatesView() {
        return is("CREATE MATERIALIZED VIEW", "REFRESH MATERIALIZED VIEW")
                && text.filter(found -> found.hasAt(found.size() - 3, "with", "no", "data"))
                        .isEmpty();
    }

    /** Returns the identities of the dropped routines, by OID. */
    public Map<Long, String> droppedRoutines() {
        return dropped.stream()
                .filter(object -> object.type().matches("function|procedure|aggregate"))
                .collect(toMap(DroppedObject::oid, DroppedObject::identity, (first, second) -> first));
    }

    public boolean is(String... tags) {
        return List.of(tags).contains(tag());
    }

    public boolean isDrop() {
        return tag().startsWith("DROP ");
    }

    /** Whether the command did nothing, or affected only temporary objects or pg_repack's working objects. */
    boolean isEmpty() {
        return (subjects.isEmpty()
                        && dropped.isEmpty()
                        && relations.isEmpty()
                        && failure.isEmpty()
                        && !is("DROP OWNED"))
                || RepackCommands.matches(this);
    }

    /**
     * Whether the command changes the text form of stored values, by renaming an enum label or by adding or dropping a
     * composite type's attribute. Such a command locks no table. So a transaction can write before it and commit after
     * it, and the stream then has those values in their old text form.
     */
    public boolean changesValueText() {
        return is("ALTER TYPE")
                && text.map(found -> found.contains("rename", "value")
                                || found.contains("add", "attribute")
                                || found.contains("drop", "attribute"))
                        .orElse(true);
    }

    /**
     * Whether the command attaches a setting to a function without changing the function's name, schema or usability in
     * an index. A pending index then need not be built before the command, and might fail to build without the setting.
     */
    public boolean setsFunctionSetting() {
        return is("ALTER FUNCTION", "ALTER ROUTINE")
                && text.filter(found -> found.contains("set")
                                && !found.contains("set", "schema")
                                && !found.contains("rename")
                                && !found.contains("stable")
                                && !found.contains("volatile"))
                        .isPresent();
    }

    /** Returns the names in the statement, and those of the objects that the command changed or dropped. */
    public Set<String> names() {
        Set<String> names = new HashSet<>(text.map(SqlText::names).orElse(Set.of()));
        dropped.forEach(object -> names.add(object.name()));
        delta.ifPresent(changed -> names.addAll(changed.names()));
        return names;
    }

    public List<RelationInfo> created() {
        return relations.values().stream().filter(RelationInfo::created).toList();
    }

    public List<Long> droppedRelations() {
        return dropped.stream()
                .filter(DroppedObject::isSelectable)
                .map(DroppedObject::relation)
                .toList();
    }

    /** Returns the source OIDs of the relations that the command created, altered or dropped. */
    public Set<Long> changedRelations() {
        return Stream.concat(relations.keySet().stream(), droppedRelations().stream())
                .collect(toSet());
    }

    /** Returns the {@link #changedRelations} relations, plus those that the command's objects belong to or depend on. */
    public Set<Long> involvedRelations() {
        return Stream.of(changedRelations(), dependencies, subjects)
                .flatMap(Collection::stream)
                .collect(toSet());
    }

    public SqlText requireText() {
        return text.orElseThrow(() -> blocked(
                "could not tell which statement on the source was the " + tag(),
                "It ran in a way that hides its text, such as one of several SQL functions with one name."));
    }

    public PgtandemException blocked(String message, String cause) {
        return blocked(message, cause, "Make the same change on the target");
    }

    public PgtandemException blocked(String message, String cause, String fix) {
        String objects = Lists.abbreviate(
                relations.values().stream().map(RelationInfo::name).toList());
        String statement = text.map(found -> "The statement was: " + found)
                .orElse(objects.isEmpty() ? "" : "It concerns " + objects + ".");
        return FailureOrigin.ofDdl(skipId, commit)
                .blocked(Problem.of(message, (cause + "\n" + statement).strip(), fix + " and run `pgtandem skip`.")
                        .at(null, skipId, commit.toString()));
    }
}
