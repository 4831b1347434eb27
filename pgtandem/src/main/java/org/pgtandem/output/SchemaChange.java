package org.pgtandem.output;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A DDL command. Only the library implements this, and later releases may add methods. */
public interface SchemaChange {
    Transaction transaction();

    /** The server's name for the kind of command, such as {@code ALTER TABLE}. */
    String command();

    /**
     * The one statement as it was written, except for passwords, and in a stream with masks for literals and comments. Empty
     * if it cannot be told which it was.
     */
    Optional<String> statement();

    /**
     * SQL with the same effect on the schema, which can run inside a transaction. It has no CONCURRENTLY, and makes a
     * table that came from a query empty. Empty if the statement is, or if that has lost a password or a literal.
     */
    Optional<String> script();

    /** The major version of the source, by whose rules the statement and the script are to be read. */
    int sourceVersion();

    /** The role that ran it. */
    String role();

    /** The settings that decide what its text means, {@code search_path} among them. */
    Map<String, String> settings();

    /** The relations that it made, changed or dropped, as SQL names them. */
    List<String> relations();

    /** For each table to which it added columns with a default: the text that the existing rows got in each. */
    Map<String, Map<String, String>> filledValues();

    /** How {@code money} is written in {@link #filledValues}. Present if they have any. */
    Optional<MoneyFormat> moneyFormat();

    /** The tables that it changes or refers to whose rows are still to come, as a snapshot; named as in {@link #relations}. */
    List<String> superseded();
}
