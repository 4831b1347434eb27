package org.pgtandem.internal.stream;

import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.ArrayText;
import org.pgtandem.output.ColumnType;

/**
 * A column's type, as a plugin sees it.
 *
 * @param domainBase the base type, if this type is a domain
 * @param mayHoldMoney whether values may contain {@code money}. This is true for every user-defined composite or range
 *     type, because its parts may have had other types at the time of a change
 */
record DataType(
        long oid,
        int modifier,
        String name,
        String catalogName,
        Optional<ColumnType> domainBase,
        Optional<ColumnType> element,
        Optional<List<String>> labels,
        char delimiter,
        boolean mayHoldMoney)
        implements ColumnType {
    static final DataType TEXT = plain(25, -1, "text", "text", false);

    /** OIDs below this value are assigned when PostgreSQL is built. */
    static final long FIRST_USER_OID = 10_000;

    static DataType plain(long oid, int modifier, String name, String catalogName, boolean mayHoldMoney) {
        return new DataType(
                oid,
                modifier,
                name,
                catalogName,
                Optional.empty(),
                Optional.empty(),
                Optional.empty(),
                ',',
                mayHoldMoney);
    }

    @Override
    public boolean isBuiltIn() {
        return oid < FIRST_USER_OID;
    }

    @Override
    public ColumnType base() {
        return domainBase.map(ColumnType::base).orElse(this);
    }

    @Override
    public Object parse(String text) {
        if (domainBase.isPresent()) {
            return domainBase.get().parse(text);
        }
        if (element.isPresent()) {
            return ArrayText.parse(text, delimiter, element.get()::parse);
        }
        return isBuiltIn() ? ValueText.parse(catalogName, text) : text;
    }

    @Override
    public List<?> split(String text) {
        return domainBase.isPresent() ? domainBase.get().split(text) : ArrayText.parse(text, delimiter, each -> each);
    }

    @Override
    public String toString() {
        return name;
    }
}
