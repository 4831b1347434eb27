package org.pgtandem.internal.stream;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.output.ColumnType;

/** Looks up types in the source's current catalog, and caches them. */
final class TypeCatalog {
    private static final String QUERY = """
            SELECT format_type(t.oid, ?), t.typname, t.typbasetype, t.typtypmod, e.oid, coalesce(e.typdelim, ','), t.typtype = 'e',
                ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder), t.typtype IN ('c', 'r', 'm')
            FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid WHERE t.oid = ?::oid
            """;

    private record Key(long oid, int modifier) {}

    private record CatalogRow(
            String name,
            String catalogName,
            long base,
            int baseModifier,
            long element,
            char delimiter,
            Optional<List<String>> labels,
            boolean hasParts) {}

    private final ControlConnection control;
    private final Map<Key, DataType> cache = new HashMap<>();
    private final Map<Long, TableName> streamedNames = new HashMap<>();

    TypeCatalog(ControlConnection control) {
        this.control = control;
    }

    /** Remembers the name that the stream gave for a type, to be used if the type has been dropped since. */
    void recordName(long oid, TableName name) {
        streamedNames.put(oid, name);
    }

    /** Discards the cached user-defined types. Call this after DDL. */
    void invalidateUserTypes() {
        cache.values().removeIf(type -> !type.isBuiltIn());
    }

    DataType of(long oid, int modifier) {
        Key key = new Key(oid, modifier);
        DataType type = cache.get(key);
        if (type == null) {
            type = lookUp(oid, modifier).map(found -> make(key, found)).orElseGet(() -> droppedType(key));
            cache.put(key, type);
        }
        return type;
    }

    private Optional<CatalogRow> lookUp(long oid, int modifier) {
        return control.query(source -> source.queryFirst(
                QUERY,
                row -> new CatalogRow(
                        row.text(1),
                        row.text(2),
                        row.number(3),
                        (int) row.number(4),
                        row.number(5),
                        row.text(6).charAt(0),
                        row.flag(7) ? Optional.of(row.textArray(8)) : Optional.empty(),
                        row.flag(9)),
                modifier,
                oid));
    }

    private DataType make(Key key, CatalogRow found) {
        Optional<DataType> base =
                found.base() == 0 ? Optional.empty() : Optional.of(of(found.base(), found.baseModifier()));
        Optional<DataType> element =
                found.element() == 0 ? Optional.empty() : Optional.of(of(found.element(), key.modifier()));
        return new DataType(
                key.oid(),
                key.modifier(),
                found.name(),
                found.catalogName(),
                base.map(ColumnType.class::cast),
                element.map(ColumnType.class::cast),
                found.labels(),
                found.delimiter(),
                key.oid() == MoneyText.OID
                        || (found.hasParts() && key.oid() >= DataType.FIRST_USER_OID)
                        || base.or(() -> element).filter(DataType::mayHoldMoney).isPresent());
    }

    private DataType droppedType(Key key) {
        TableName name = streamedNames.getOrDefault(key.oid(), new TableName("", "unknown"));
        return DataType.plain(
                key.oid(), key.modifier(), name.schema().isEmpty() ? name.name() : name.toString(), name.name(), true);
    }
}
