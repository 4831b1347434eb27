package org.pgtandem.internal.source.ddl;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.TableSizes;

/**
 * A relation on the source, as a command left it.
 *
 * @param lineage its own OID, followed by those of the partitioned tables above it, nearest first
 * @param membership the OID of its {@code pg_publication_rel} row in our publication, or 0
 * @param listedColumns the column list of that row, if it has one
 * @param table present if the relation is a table that stores rows itself
 * @param fastDefaults for each column that was added with a default, the value of the existing rows, as a one-element array
 * @param rewriteReasons why the command rewrote it, as the bits of {@code pg_event_trigger_table_rewrite_reason}; 0 if it did
 *     not
 * @param definition a plain CREATE TABLE for a table that the command created from a query
 * @param sequenceValue the last value of a sequence that the command altered
 * @param checks the CHECK constraints of a table that the command detached, by name
 */
public record RelationInfo(
        long oid,
        char kind,
        TableName name,
        List<Long> lineage,
        TableSizes.Size size,
        boolean selected,
        long membership,
        List<String> listedColumns,
        Optional<Table> table,
        Map<String, String> fastDefaults,
        int rewriteReasons,
        boolean created,
        boolean createdWithRows,
        Optional<String> definition,
        Optional<Long> sequenceValue,
        Map<String, String> checks) {

    public static final int REWRITE_FOR_DEFAULT = 2;
    public static final int REWRITE_FOR_TYPE = 4;

    /** Returns the value, as text, that the existing rows received in an added column. Empty if they received NULL. */
    public Optional<String> fastDefaultValue(String column) {
        return Optional.ofNullable(fastDefaults.get(column)).flatMap(ArrayText::onlyElement);
    }

    static RelationInfo of(long oid, LogRecords records, String subscription) {
        LogRecord relation = records.forRelation(oid, "relation").get(0);
        Optional<LogRecord> ours = records.forRelation(oid, "subscriber").stream()
                .filter(record -> record.text(2).equals(subscription))
                .findFirst();
        Optional<LogRecord> creation =
                records.forRelation(oid, "created").stream().findFirst();
        List<Column> columns =
                records.columnsOf(oid).stream().map(Tables::column).toList();
        char kind = relation.text(2).charAt(0);
        // Under a snapshot older than the subscription, the triggers do not see our subscriber row. A relation other
        // than a table then counts as selected: the auditor finds a missed table later, but nothing would find a missed
        // view.
        boolean selected = ours.map(record -> record.flag(3)).orElse(kind != 'r' && kind != 'p');
        return new RelationInfo(
                oid,
                kind,
                new TableName(relation.text(3), relation.text(4)),
                relation.numberArray(5),
                new TableSizes.Size(
                        Math.max(
                                relation.number(6),
                                creation.map(record -> record.number(2)).orElse(0L)),
                        relation.number(7)),
                selected,
                ours.map(record -> record.number(4)).orElse(0L),
                ours.map(record -> record.textArray(5)).orElse(List.of()),
                records.forRelation(oid, "table").stream().findFirst().map(record -> Tables.table(record, columns)),
                pairs(records.forRelation(oid, "filled")),
                records.forRelation(oid, "rewritten").stream()
                        .mapToInt(record -> (int) record.number(2))
                        .reduce(0, (all, one) -> all | one),
                creation.isPresent(),
                creation.filter(record -> record.number(2) > 0).isPresent(),
                creation.map(record -> record.textOrNull(3)),
                records.forRelation(oid, "value").stream().findFirst().map(record -> record.number(2)),
                pairs(records.forRelation(oid, "check")));
    }

    /** Combines what this command did to the relation with the name and definition from a later description. */
    RelationInfo withDefinitionOf(RelationInfo later) {
        return new RelationInfo(
                oid,
                kind,
                later.name,
                later.lineage,
                later.size,
                later.selected,
                later.membership,
                later.listedColumns,
                later.table,
                fastDefaults,
                rewriteReasons,
                created,
                createdWithRows,
                definition,
                sequenceValue,
                checks);
    }

    public RelationInfo withFastDefaults(Map<String, String> values) {
        return new RelationInfo(
                oid,
                kind,
                name,
                lineage,
                size,
                selected,
                membership,
                listedColumns,
                table,
                values,
                rewriteReasons,
                created,
                createdWithRows,
                definition,
                sequenceValue,
                checks);
    }

    public boolean isTable() {
        return kind == 'r' || kind == 'p';
    }

    public boolean wasRewritten(int reasons) {
        return (rewriteReasons & reasons) != 0;
    }

    private static Map<String, String> pairs(List<LogRecord> records) {
        return records.stream().collect(Collectors.toMap(record -> record.text(2), record -> record.text(3)));
    }
}
