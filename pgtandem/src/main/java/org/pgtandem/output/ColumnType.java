package org.pgtandem.output;

import java.util.List;
import java.util.Optional;

/**
 * A PostgreSQL type with its modifier. Only the library implements this interface, and later releases may add methods.
 */
public interface ColumnType {
    long oid();

    /** Returns the type modifier as in {@code pg_attribute.atttypmod}, or -1 if there is none. */
    int modifier();

    /** Returns the type as it is written in SQL, such as {@code numeric(10,2)} or {@code public.mood[]}. */
    String name();

    /** Returns the name as in {@code pg_type.typname}, such as {@code int4} or {@code _text}. */
    String catalogName();

    /** Returns whether the type is built into PostgreSQL, as opposed to defined by a user or an extension. */
    boolean isBuiltIn();

    /** Returns a domain's underlying type, looking through nested domains. Any other type returns itself. */
    ColumnType base();

    /** Returns the element type, if this is an array type. */
    Optional<ColumnType> element();

    /** Returns the labels in order, if this is an enum type. */
    Optional<List<String>> labels();

    /**
     * Converts a value from PostgreSQL's text format to a Boolean, Short, Integer, Long, Float, Double, BigDecimal,
     * byte[], UUID, LocalDate, LocalTime, OffsetTime, LocalDateTime or OffsetDateTime. An array becomes a List of
     * those, nested for each further dimension. Values of every other type stay Strings.
     *
     * <p>A {@code numeric} that is NaN or infinite becomes a Double. Infinite dates and timestamps, and the time 24:00,
     * become their class's MAX or MIN. An array's lower bounds are dropped.
     */
    Object parse(String text);

    /** Splits the text of an array into its elements, which are Strings, nulls or nested Lists of them. */
    List<?> split(String text);
}
