package org.pgtandem.internal.pg;

import java.util.Locale;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The types whose binary form is the same on every version, and does not depend on OIDs or settings. */
public enum BinaryType {
    BOOL("boolean", 16, 1000),
    BYTEA("bytea", 17, 1001),
    INT8("bigint", 20, 1016),
    INT2("smallint", 21, 1005),
    INT4("integer", 23, 1007),
    TEXT("text", 25, 1009),
    JSON("json", 114, 199),
    FLOAT4("real", 700, 1021),
    FLOAT8("double precision", 701, 1022),
    BPCHAR("character", 1042, 1014),
    VARCHAR("character varying", 1043, 1015),
    DATE("date", 1082, 1182),
    TIME("time without time zone", 1083, 1183),
    TIMESTAMP("timestamp without time zone", 1114, 1115),
    TIMESTAMPTZ("timestamp with time zone", 1184, 1185),
    NUMERIC("numeric", 1700, 1231),
    UUID("uuid", 2950, 2951),
    JSONB("jsonb", 3802, 3807);

    private static final Pattern MODIFIER = Pattern.compile("\\([-\\d,]+\\)");

    private final String sqlName;
    private final int oid;
    private final int arrayOid;

    BinaryType(String sqlName, int oid, int arrayOid) {
        this.sqlName = sqlName;
        this.oid = oid;
        this.arrayOid = arrayOid;
    }

    /**
     * Returns the type of this name, if it is one of these.
     *
     * @param type the name as {@code format_type} prints it, with or without a modifier
     */
    public static Optional<BinaryType> named(String type) {
        String bare = MODIFIER.matcher(type).replaceFirst("");
        return Stream.of(values()).filter(each -> each.sqlName.equals(bare)).findFirst();
    }

    /**
     * Returns the OIDs of the array types for {@code binaryTransferEnable}. The driver sends an array in binary form
     * only if its type is listed there.
     */
    static String arrayOids() {
        StringJoiner oids = new StringJoiner(",");
        for (BinaryType type : values()) {
            oids.add(String.valueOf(type.arrayOid));
        }
        return oids.toString();
    }

    public int oid() {
        return oid;
    }

    public String arrayName() {
        return "_" + name().toLowerCase(Locale.ROOT);
    }
}
