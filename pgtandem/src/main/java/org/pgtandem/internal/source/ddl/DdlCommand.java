package org.pgtandem.internal.source.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.runtime.FailureOrigin;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * One DDL command that ran on the source, with all that our trigger recorded of it. Immutable.
 *
 * @param key tells it from every other, for {@code skip}
 * @param commit where its transaction commits
 * @param nested whether it ran inside another, so that rows may have come between the two
 * @param text empty if it could not be found
 * @param failure why the trigger could not record it
 * @param subjects for each object that it made or changed, the relation that this is or belongs to, or 0
 * @param indexName what the source calls the index that it made
 * @param needs the relations that those objects depend on
 * @param inputs the relations that its materialized view reads; 0 stands for any
 */
public record DdlCommand(
        int xid,
        String key,
        Lsn commit,
        boolean nested,
        DdlSessionContext sessionContext,
        Optional<SqlText> text,
        Optional<String> failure,
        List<Long> subjects,
        Optional<String> indexName,
        List<DroppedObject> dropped,
        Map<Long, RelationInfo> relations,
        Set<Long> needs,
        Set<Long> inputs) {
    public String tag() {
        return sessionContext.tag();
    }

    /** For people: the statement without any password, or else its kind. */
    public String summary() {
        return text.map(SqlText::toString).orElse(tag());
    }

    public DdlCommand with(
            Optional<SqlText> newText, Optional<String> newFailure, Map<Long, RelationInfo> newRelations) {
        return new DdlCommand(
                xid,
                key,
                commit,
                nested,
                sessionContext,
                newText,
                newFailure,
                subjects,
                indexName,
                dropped,
                newRelations,
                needs,
                inputs);
    }

    public boolean is(String... tags) {
        return List.of(tags).contains(tag());
    }

    public boolean isDrop() {
        return tag().startsWith("DROP ");
    }

    /** Whether it did nothing, or nothing but to temporary objects, or to pg_repack's. */
    boolean isEmpty() {
        return (subjects.isEmpty()
                        && dropped.isEmpty()
                        && relations.isEmpty()
                        && failure.isEmpty()
                        && !is("DROP OWNED"))
                || RepackCommands.include(this);
    }

    /**
     * Whether it changes how stored values read. It locks no table, so a transaction that commits after it can have
     * written before it, and the stream gives those values as they read then.
     */
    public boolean rewordsValues() {
        return is("ALTER TYPE")
                && text.map(found -> found.contains("rename", "value")
                                || found.contains("add", "attribute")
                                || found.contains("drop", "attribute"))
                        .orElse(true);
    }

    /**
     * Whether it gives a function a setting, and leaves its name and its fitness for an index as they are. An index that is
     * still to be built need not come first then, and may fail without that setting.
     */
    public boolean setsFunctionsSettings() {
        return is("ALTER FUNCTION", "ALTER ROUTINE")
                && text.filter(found -> found.contains("set")
                                && !found.contains("set", "schema")
                                && !found.contains("rename")
                                && !found.contains("stable")
                                && !found.contains("volatile"))
                        .isPresent();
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

    /** The source OIDs of the relations that it made, changed or dropped. */
    public Set<Long> touched() {
        return Stream.concat(relations.keySet().stream(), droppedRelations().stream())
                .collect(toSet());
    }

    /** Those, and all others that it has to do with. */
    public Set<Long> involved() {
        return Stream.of(touched(), needs, subjects).flatMap(Collection::stream).collect(toSet());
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
        String objects =
                Lists.some(relations.values().stream().map(RelationInfo::name).toList());
        String statement = text.map(found -> "The statement was: " + found)
                .orElse(objects.isEmpty() ? "" : "It concerns " + objects + ".");
        return FailureOrigin.ofDdl(key, commit)
                .blocked(Problem.of(message, (cause + "\n" + statement).strip(), fix + " and run `pgtandem skip`.")
                        .at(null, key, commit.toString()));
    }
}
