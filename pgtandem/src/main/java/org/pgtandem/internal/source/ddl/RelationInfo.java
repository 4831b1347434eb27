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
 * @param filled for each column that was added with a default, the value of the existing rows, as a one-element array
 * @param rewrite why the command rewrote it, as the bits of {@code pg_event_trigger_table_rewrite_reason}; 0 if it did
 *     not
 * @param definition a plain CREATE TABLE for a table that the command created from a query
 * @param value the last value of a sequence that the command altered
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
        Map<String, String> filled,
        int rewrite,
        boolean created,
        boolean createdWithRows,
        Optional<String> definition,
        Optional<Long> value,
        Map<String, String> checks,
        Optional<ConstraintInfo> constraints) {

    public static final int REWRITE_FOR_DEFAULT = 2;
    public static final int REWRITE_FOR_TYPE = 4;

    /** Returns the value, as text, that the existing rows received in an added column. Empty if they received NULL. */
    public Optional<String> filledValue(String column) {
        return Optional.ofNullable(filled.get(column)).flatMap(ArrayText::onlyElement);
    }

    static RelationInfo of(long oid, LogRecords records, String subscription) {
        LogRecord relation = records.about(oid, "relation").get(0);
        Optional<LogRecord> ours = records.about(oid, "subscriber").stream()
                .filter(record -> record.text(2).equals(subscription))
                .findFirst();
        Optional<LogRecord> creation = records.about(oid, "created").stream().findFirst();
        List<Column> columns =
                records.about(oid, "column").stream().map(Tables::column).toList();
        char kind = relation.text(2).charAt(0);
        // Under a snapshot older than the subscription, the triggers do not see our subscriber row. A relation other
        // than a table then counts as selected: the auditor finds a missed table later, but nothing would find a missed
        // view.
        boolean selected = ours.map(record -> record.flag(3)).orElse(kind != 'r' && kind != 'p');
        return new RelationInfo(
                oid,
                kind,
                new TableName(relation.text(3), relation.text(4)),
                relation.numbers(5),
                new TableSizes.Size(
                        Math.max(
                                relation.number(6),
                                creation.map(record -> record.number(2)).orElse(0L)),
                        relation.number(7)),
                selected,
                ours.map(record -> record.number(4)).orElse(0L),
                ours.map(record -> record.texts(5)).orElse(List.of()),
                records.about(oid, "table").stream().findFirst().map(record -> Tables.table(record, columns)),
                pairs(records.about(oid, "filled")),
                records.about(oid, "rewritten").stream()
                        .mapToInt(record -> (int) record.number(2))
                        .reduce(0, (all, one) -> all | one),
                creation.isPresent(),
                creation.filter(record -> record.number(2) > 0).isPresent(),
                creation.map(record -> record.textOrNull(3)),
                records.about(oid, "value").stream().findFirst().map(record -> record.number(2)),
                pairs(records.about(oid, "check")),
                ConstraintInfo.of(oid, records));
    }

    /** Combines what this command did to the relation with the name and definition from a later description. */
    RelationInfo asOf(RelationInfo later) {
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
                filled,
                rewrite,
                created,
                createdWithRows,
                definition,
                value,
                checks,
                constraints);
    }

    public RelationInfo withFilled(Map<String, String> values) {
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
                rewrite,
                created,
                createdWithRows,
                definition,
                value,
                checks,
                constraints);
    }

    public boolean isTable() {
        return kind == 'r' || kind == 'p';
    }

    public boolean wasRewritten(int reasons) {
        return (rewrite & reasons) != 0;
    }

    private static Map<String, String> pairs(List<LogRecord> facts) {
        return facts.stream().collect(Collectors.toMap(record -> record.text(2), record -> record.text(3)));
    }
}
