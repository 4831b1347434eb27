package org.pgtandem.internal.schema;

import java.util.Set;
import org.pgtandem.internal.pg.Sql;

/** Reads and writes identifiers in the form in which the server prints them. */
final class PrintedNames {
    /** A regular expression for an identifier, in one group. */
    static final String PATTERN = "(\"(?:[^\"]|\"\")+\"|[a-z_][a-z0-9_]*)";

    /** The keywords that PostgreSQL 18 quotes. */
    private static final Set<String> QUOTED = Set.of("""
            all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both
            case cast char character check coalesce collate collation column concurrently constraint create cross
            current_catalog current_date current_role current_schema current_time current_timestamp current_user dec
            decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign
            freeze from full grant greatest group grouping having ilike in initially inner inout int integer
            intersect interval into is isnull join json json_array json_arrayagg json_exists json_object
            json_objectagg json_query json_scalar json_serialize json_table json_value lateral leading least left
            like limit localtime localtimestamp merge_action national natural nchar none normalize not notnull null
            nullif numeric offset on only or order out outer overlaps overlay placing position precision primary
            real references returning right row select session_user setof similar smallint some substring symmetric
            system_user table tablesample then time timestamp to trailing treat trim true union unique user using
            values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists
            xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
            """.split("\\s+"));

    private PrintedNames() {}

    static String print(String name) {
        return QUOTED.contains(name) ? Sql.identifier(name) : Sql.readable(name);
    }

    static String parse(String printed) {
        return printed.startsWith("\"")
                ? printed.substring(1, printed.length() - 1).replace("\"\"", "\"")
                : printed;
    }
}
