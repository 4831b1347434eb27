package org.pgtandem.internal.stream.format;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.pgtandem.output.TableDefinition;

/** wal2json's options, with its names and defaults. */
record Wal2JsonOptions(
        int version,
        boolean xids,
        boolean timestamp,
        boolean lsn,
        boolean primaryKey,
        boolean transaction,
        boolean types,
        boolean schemas,
        boolean modifiers,
        boolean typeOids,
        boolean numbersAsStrings,
        boolean pretty,
        boolean chunks,
        Set<String> actions,
        List<Wal2JsonOptions.Selector> added,
        List<Wal2JsonOptions.Selector> filtered,
        List<String> addedPrefixes,
        List<String> filteredPrefixes) {
    static final Set<String> NAMES = Set.of(
            "format-version",
            "include-xids",
            "include-timestamp",
            "include-lsn",
            "include-pk",
            "include-transaction",
            "include-types",
            "include-schemas",
            "include-typmod",
            "include-type-oids",
            "numeric-data-types-as-string",
            "pretty-print",
            "write-in-chunks",
            "actions",
            "add-msg-prefixes",
            "filter-msg-prefixes",
            "add-tables",
            "filter-tables");

    private static final String NAME = "((?:[^\\\\.,]|\\\\.)+?)";
    private static final Pattern SELECTOR =
            Pattern.compile("\\G\\s*" + NAME + "\\." + NAME + "\\s*(?:,(?!$)|$)", Pattern.DOTALL);

    private static final Pattern PREFIX =
            Pattern.compile("\\G\\s*((?:[^\\\\,]|\\\\.)+?)\\s*(?:,(?!$)|$)", Pattern.DOTALL);

    /** An entry of {@code add-tables} or {@code filter-tables}. An empty schema or table matches any. */
    record Selector(Optional<String> schema, Optional<String> table) {
        boolean matches(TableDefinition definition) {
            return schema.map(definition.schema()::equals).orElse(true)
                    && table.map(definition.name()::equals).orElse(true);
        }
    }

    static Wal2JsonOptions of(FormatOptions options) {
        int version = Integer.parseInt(options.choice("format-version", "1", "2"));
        return new Wal2JsonOptions(
                version,
                options.flag("include-xids", false),
                options.flag("include-timestamp", false),
                options.flag("include-lsn", false),
                options.flag("include-pk", false),
                options.flag("include-transaction", true),
                options.flag("include-types", true),
                options.flag("include-schemas", true),
                options.flag("include-typmod", true) || version == 2,
                options.flag("include-type-oids", false),
                options.flag("numeric-data-types-as-string", false),
                options.flag("pretty-print", false) && version == 1,
                options.flag("write-in-chunks", false),
                options.choices("actions", "insert,update,delete,truncate", "insert", "update", "delete", "truncate"),
                selectors("add-tables", options.text("add-tables").orElse("*.*")),
                selectors("filter-tables", options.text("filter-tables").orElse("")),
                prefixes(options, "add-msg-prefixes"),
                prefixes(options, "filter-msg-prefixes"));
    }

    boolean selects(TableDefinition table) {
        return added.stream().anyMatch(each -> each.matches(table))
                && filtered.stream().noneMatch(each -> each.matches(table));
    }

    boolean selectsMessage(String prefix) {
        return (addedPrefixes.isEmpty() || addedPrefixes.contains(prefix)) && !filteredPrefixes.contains(prefix);
    }

    private static List<String> prefixes(FormatOptions options, String option) {
        String text = options.text(option).orElse("").strip();
        List<String> prefixes = new ArrayList<>();
        Matcher matcher = PREFIX.matcher(text);
        for (int end = 0; end < text.length(); end = matcher.end()) {
            if (!matcher.find()) {
                throw FormatOptions.invalid(option, "a list of prefixes, with commas between them");
            }
            // wal2json leaves the backslashes in a prefix, though not in a table's name.
            prefixes.add(matcher.group(1));
        }
        return prefixes;
    }

    private static List<Selector> selectors(String option, String text) {
        List<Selector> selectors = new ArrayList<>();
        Matcher matcher = SELECTOR.matcher(text);
        for (int end = 0; end < text.length(); end = matcher.end()) {
            if (!matcher.find()) {
                throw FormatOptions.invalid(option, "a list of schema.table, with commas between them");
            }
            selectors.add(new Selector(name(matcher.group(1)), name(matcher.group(2))));
        }
        return selectors;
    }

    private static Optional<String> name(String escaped) {
        return escaped.equals("*") ? Optional.empty() : Optional.of(escaped.replaceAll("(?s)\\\\(.)", "$1"));
    }
}
