package org.pgtandem.internal.mapping;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.DdlEventBuilder;
import org.pgtandem.internal.source.ddl.RelationInfo;

/** Keeps {@link Masks} up to date with the source's catalog and its DDL. For one thread at a time. */
public final class MaskTracker {
    /** Runs queries on the source. A query may be repeated on a new connection. */
    public interface Source {
        <T> T query(Function<PgConnection, T> work);
    }

    private static final String WITH_ANCESTORS = """
            WITH RECURSIVE ancestors (member, depth) AS (
                SELECT ?::oid, 0 UNION SELECT inhparent, depth + 1 FROM pg_inherits JOIN ancestors ON inhrelid = member)
            SELECT member FROM ancestors ORDER BY depth DESC
            """;

    private static final String WITH_DESCENDANTS = """
            WITH RECURSIVE descendants (member) AS (
                SELECT unnest(?::oid[]) UNION SELECT inhrelid FROM pg_inherits JOIN descendants ON inhparent = member)
            SELECT member FROM descendants
            """;

    private final Masks masks;
    private final Source source;

    /**
     * Reads the child tables and generated columns of the masked tables immediately, since one may be dropped before
     * its changes are delivered.
     */
    public MaskTracker(Masks masks, Source source) {
        this.masks = masks;
        this.source = source;
        masks.learnDescendants(oids ->
                source.query(connection -> Tables.read(connection, connection.queryLongs(WITH_DESCENDANTS, oids))
                        .values()));
        deriveGenerated(masks.tables());
    }

    public Masks masks() {
        return masks;
    }

    /** Records a table and its ancestors as they are now. Returns their OIDs, the topmost first. */
    public List<Long> learnFromCatalog(long oid) {
        List<Long> lineage = source.query(connection -> connection.queryLongs(WITH_ANCESTORS, oid));
        Map<Long, Table> tables = source.query(connection -> Tables.read(connection, lineage));
        for (int index = 0; index < lineage.size(); index++) {
            Table table = tables.get(lineage.get(index));
            if (table != null) {
                masks.learn(table.oid(), table.name(), lineage.subList(0, index), TrackedMask.byNumber(table));
            }
        }
        deriveGenerated(masks.masksAnyColumnOf(oid) ? lineage : List.of());
        return lineage;
    }

    /**
     * Records a relation's definition after a DDL command. The command must be the source's original, with its
     * literals.
     */
    public void learnFromDdl(DdlCommand command, RelationInfo after) {
        if (!after.isTable() || masks.isEmpty()) {
            return;
        }
        Map<Integer, String> columns = after.table().map(TrackedMask::byNumber).orElse(Map.of());
        boolean inherits = after.lineage().size() == 1
                && after.table().filter(table -> !table.parents().isEmpty()).isPresent();
        // The DDL log lists a partition's ancestors, but not those of an inheritance child. They are read from the
        // catalog. If the catalog no longer has them, all relations that the command needs are treated as ancestors.
        boolean lostParents = inherits && learnFromCatalog(after.oid()).size() == 1;
        masks.learn(after.oid(), after.name(), lostParents ? command.dependencies() : after.lineage(), columns);
        new DdlEventBuilder(command).computedColumns().forEach((column, inputs) -> {
            boolean wholeRow = inputs.contains(after.name().name())
                    && !columns.containsValue(after.name().name());
            masks.derive(after.oid(), columns, column, wholeRow ? columns.values() : inputs);
        });
    }

    /** Returns the sequences whose last value would reveal a masked column's value. */
    public Set<TableName> maskedSequences() {
        return masks.isEmpty()
                ? Set.of()
                : source.query(connection -> ColumnDependents.sequences(connection, masks.tables())).stream()
                        .filter(sequence -> masks.covers(sequence.table(), sequence.column()))
                        .map(ColumnDependents.Sequence::name)
                        .collect(Collectors.toSet());
    }

    List<Optional<Masking>> maskingsOf(TableVersion table, IntFunction<UnaryOperator<byte[]>> canonicalText) {
        learnFromCatalog(table.oid());
        return masks.maskingsOf(table, canonicalText);
    }

    private void deriveGenerated(Collection<Long> tables) {
        if (!tables.isEmpty()) {
            masks.derive(source.query(connection -> ColumnDependents.generated(connection, tables)));
        }
    }
}
