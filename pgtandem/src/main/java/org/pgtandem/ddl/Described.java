package org.pgtandem.ddl;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.source.TableSizes;

/**
 * A relation on the source, as a command left it.
 *
 * @param lineage itself, then what it is a partition of, and so on
 * @param membership the OID of its entry in our publication, or 0
 * @param listedColumns the columns of that entry, if it has a list
 * @param table present if it holds rows itself
 * @param filled for each column that was added with a default, the value of the rows that were there, as an array
 * @param rewrite why the command rewrote it, as the server's bits; 0 if it did not
 * @param definition SQL that makes a table which the command made from a query
 * @param value the last value of a sequence that the command altered
 * @param checks the CHECK constraints of a table that the command detached, by name
 */
public record Described(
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
        Optional<Constraints> constraints) {

    static final int REWRITE_FOR_DEFAULT = 2;
    static final int REWRITE_FOR_TYPE = 4;

    static Described of(long oid, Facts facts, String subscription) {
        Fact relation = facts.about(oid, "relation").get(0);
        Optional<Fact> ours = facts.about(oid, "subscriber").stream()
                .filter(fact -> fact.text(2).equals(subscription))
                .findFirst();
        Optional<Fact> creation = facts.about(oid, "created").stream().findFirst();
        List<Column> columns =
                facts.about(oid, "column").stream().map(Tables::column).toList();
        char kind = relation.text(2).charAt(0);
        // The triggers do not see us under a snapshot that is older than we are. The audit then finds a new table, but
        // nothing would find a view.
        boolean selected = ours.map(fact -> fact.flag(3)).orElse(kind != 'r' && kind != 'p');
        return new Described(
                oid,
                kind,
                new TableName(relation.text(3), relation.text(4)),
                relation.numbers(5),
                new TableSizes.Size(
                        Math.max(
                                relation.number(6),
                                creation.map(fact -> fact.number(2)).orElse(0L)),
                        relation.number(7)),
                selected,
                ours.map(fact -> fact.number(4)).orElse(0L),
                ours.map(fact -> fact.texts(5)).orElse(List.of()),
                facts.about(oid, "table").stream().findFirst().map(fact -> Tables.table(fact, columns)),
                pairs(facts.about(oid, "filled")),
                facts.about(oid, "rewritten").stream()
                        .mapToInt(fact -> (int) fact.number(2))
                        .reduce(0, (all, one) -> all | one),
                creation.isPresent(),
                creation.filter(fact -> fact.number(2) > 0).isPresent(),
                creation.map(fact -> fact.textOrNull(3)),
                facts.about(oid, "value").stream().findFirst().map(fact -> fact.number(2)),
                pairs(facts.about(oid, "check")),
                Constraints.of(oid, facts));
    }

    /** What this command did, to the relation as a later description has it. */
    Described asOf(Described later) {
        return new Described(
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

    public boolean isTable() {
        return kind == 'r' || kind == 'p';
    }

    boolean wasRewritten(int reasons) {
        return (rewrite & reasons) != 0;
    }

    private static Map<String, String> pairs(List<Fact> facts) {
        return facts.stream().collect(Collectors.toMap(fact -> fact.text(2), fact -> fact.text(3)));
    }
}
