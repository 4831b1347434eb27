package org.pgtandem.output;

import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A DDL command. Only the library implements this interface, and later releases may add methods. */
public interface SchemaChange {
    Transaction transaction();

    /** Returns PostgreSQL's command tag, such as {@code ALTER TABLE}. */
    String command();

    /**
     * Returns the single statement as it was written, but without passwords. A stream with masks also removes literals
     * and comments. The result is empty if the statement could not be identified.
     */
    Optional<String> statement();

    /**
     * Returns SQL that has the same effect on the schema and can run inside a transaction, as {@link #role} and under
     * {@link #settings}. It may be several statements. It is written from the definitions that the command left, and so does
     * not depend on the clock, the session or its temporary objects. Where those definitions do not tell all, it is the
     * statement without CONCURRENTLY. A table that was created from a query is created empty. The result is empty if the
     * statement is needed but unknown, or if a password or a literal was removed.
     */
    Optional<String> script();

    /** Returns the source's major version, whose syntax the statement and the script follow. */
    int sourceVersion();

    /** Returns the role that ran the command. */
    String role();

    /** Returns the session settings that affect the meaning of the command's text, such as {@code search_path}. */
    Map<String, String> settings();

    /** Returns the relations that the command created, altered or dropped, as their names are written in SQL. */
    List<String> relations();

    /**
     * Returns the values that existing rows got in columns that the command added with a default. The result maps each
     * table to a map from column name to the value's text.
     */
    Map<String, Map<String, String>> filledValues();

    /** Returns how {@code money} is written in {@link #filledValues}, if those contain any. */
    Optional<MoneyFormat> moneyFormat();

    /**
     * Returns the tables that the command changes or refers to, and whose rows are still to be delivered as a snapshot.
     * They are named as in {@link #relations}.
     */
    List<String> superseded();

    /**
     * Returns the streamed tables that the command created, altered or dropped, before and after it. A partitioned table
     * appears as its partitions, as its rows do.
     */
    List<TableChange> tables();

    /**
     * Returns the other objects that the command changed. A column of one of the {@link #tables} is among them only if it
     * has become NOT NULL or has ceased to be. The list is empty for rare kinds of object, such as operators.
     */
    List<ObjectChange> objects();

    /**
     * Returns the change as {@code TopicSink} reads it: JSON objects whose contents are pgtandem's own.
     */
    List<String> model();
}
