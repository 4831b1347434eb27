package org.pgtandem.internal.mapping;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.model.PgtandemException;

/**
 * Decides what the target or the output of one subscription, stream or sink receives: under which names, which rows and
 * columns, and with which values.
 *
 * <p>A mapping is immutable, except that its masks track their columns as the stream advances. So only the stream's
 * thread may use a mapping with masks, and any thread may use one without.
 *
 * <p>Definitions and DDL are SQL text, in which we cannot change names. A mapping that renames a table therefore allows
 * neither to be replayed: the text would create or alter whatever object has the source's name on the target.
 */
public final class Mapping {
    /** The mapping that changes nothing, and returns the objects that it is given. */
    public static final Mapping IDENTITY = renaming(Map.of());

    private final Map<TableName, TableName> renames;
    private final Map<Long, Filter> filters;
    private final Optional<MaskTracker> masks;
    private final boolean keepsDdlLiterals;

    private Mapping(
            Map<TableName, TableName> renames,
            Map<Long, Filter> filters,
            Optional<MaskTracker> masks,
            boolean keepsDdlLiterals) {
        this.renames = Map.copyOf(renames);
        this.filters = Map.copyOf(filters);
        this.masks = masks;
        this.keepsDdlLiterals = keepsDdlLiterals;
    }

    /** The mapping of a command's subscription, before its stored filters are added. */
    public static Mapping of(CommandContext context) {
        return renaming(context.renames());
    }

    static Mapping renaming(Map<TableName, TableName> renames) {
        return new Mapping(renames, Map.of(), Optional.empty(), false);
    }

    /**
     * Returns this mapping with other filters.
     *
     * @param given the filters, by the source OID of the table that each was given for
     */
    public Mapping withFilters(Map<Long, Filter> given) {
        return new Mapping(renames, given, masks, keepsDdlLiterals);
    }

    /**
     * Returns this mapping with the tracker's masks.
     *
     * @param keepLiterals whether DDL keeps its literals, although any of them could be a masked column's value
     */
    public Mapping withMasks(MaskTracker tracker, boolean keepLiterals) {
        return tracker.masks().isEmpty() ? this : new Mapping(renames, filters, Optional.of(tracker), keepLiterals);
    }

    public TargetName targetName(TableName source) {
        TableName name = renames.getOrDefault(source, source);
        return new TargetName(name.schema(), name.name());
    }

    public List<TargetName> targetNames(Collection<Relation> source) {
        return source.stream().map(relation -> targetName(relation.name())).toList();
    }

    /**
     * Returns how a source table becomes a target table. The mapping must have no masks. Only a stream has masks, and
     * it gets their transform from {@link #rowTransform}.
     */
    public TableMapping table(Table source, int sourceMajor, Filter filter) {
        return table(TableLayout.of(source, sourceMajor, filter.columns()), filter);
    }

    /** Returns the table mapping for a table that is known only by its layout. */
    public TableMapping table(TableLayout source, Filter filter) {
        if (masks.isPresent()) {
            throw new IllegalStateException("masks are chosen for each version of a table, not for its layout");
        }
        return new TableMapping(source, targetName(source.name()), filter, RowTransform.IDENTITY);
    }

    /** Returns the table's own filter, or else that of the nearest partitioned table above it. */
    public Filter filterOf(Relations relations, Relation table) {
        return filterOf(Stream.concat(
                        Stream.of(table), table.partition() ? relations.ancestors(table).stream() : Stream.empty())
                .map(Relation::oid)
                .toList());
    }

    /**
     * Returns the filter of the first of these tables that has one.
     *
     * @param tableAndAncestors the OID of a table, then that of the table that it is a partition of, and so on
     */
    public Filter filterOf(List<Long> tableAndAncestors) {
        return tableAndAncestors.stream()
                .map(filters::get)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(Filter.NONE);
    }

    /**
     * Returns the transform for the rows of one version of a table.
     *
     * @param canonicalText for a column's index, the function that converts its values to a text that depends on no
     *     setting. A hash mask hashes that text
     */
    public RowTransform rowTransform(TableVersion table, IntFunction<UnaryOperator<byte[]>> canonicalText) {
        return masks.map(tracker -> RowTransform.masking(tracker.maskingsOf(table, canonicalText)))
                .orElse(RowTransform.IDENTITY);
    }

    /**
     * Returns the entries of the source's dump as they are to be restored on the target. Throws if the mapping renames
     * a table.
     */
    public List<DumpEntry> definitions(List<DumpEntry> entries) {
        if (!renames.isEmpty()) {
            throw PgtandemException.refused(
                    "cannot create the schema on a target whose tables have other names",
                    null,
                    "Create the tables there, and run with --no-schema.");
        }
        return entries;
    }

    /** Maps a command from the source's DDL log for the target or for a stream's output. */
    public MappedDdl ddl(DdlCommand command) {
        if (masks.isEmpty()) {
            return new MappedDdl(command, renames.isEmpty());
        }
        DdlCommand redacted =
                DdlRedaction.withoutMaskedDefaults(command, masks.get().masks());
        return keepsDdlLiterals
                ? new MappedDdl(redacted, renames.isEmpty())
                : new MappedDdl(
                        DdlRedaction.withoutLiterals(redacted),
                        renames.isEmpty() && !DdlRedaction.needsLiterals(command));
    }

    /** Maps the script of a stream's DDL event for the sink's target. Returns empty if the script cannot run there. */
    public Optional<String> ddl(String script) {
        return renames.isEmpty() ? Optional.of(script) : Optional.empty();
    }
}
