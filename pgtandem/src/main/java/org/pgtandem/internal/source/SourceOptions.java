package org.pgtandem.internal.source;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.model.RunOptions;

/**
 * The stored options that decide what a subscription or a stream does on the source.
 *
 * @param maxRetainedWal in bytes; zero for no limit
 */
public record SourceOptions(Selection selection, RunOptions.Keyless keyless, long maxRetainedWal, DdlMode ddl) {
    /** Returns the options of a first start, with the defaults filled in. */
    public static SourceOptions of(RunOptions options) {
        return new SourceOptions(
                new Selection(options.tables(), options.excludes()),
                options.keyless().orElse(RunOptions.Keyless.FULL),
                options.maxRetainedWal().orElse(0),
                options.onlySequences() || options.ddl().equals(Optional.of(RunOptions.Ddl.OFF))
                        ? DdlMode.OFF
                        : DdlMode.CAPTURED);
    }

    public boolean capturesDdl() {
        return ddl == DdlMode.CAPTURED;
    }

    /** Returns these options for a source that does or does not allow event triggers. {@code --ddl off} stays off. */
    public SourceOptions withTriggersIf(boolean allowed) {
        DdlMode possible = allowed ? DdlMode.CAPTURED : DdlMode.INFERRED;
        return new SourceOptions(selection, keyless, maxRetainedWal, ddl == DdlMode.OFF ? ddl : possible);
    }

    public SourceOptions withExcludes(List<String> excludes) {
        return new SourceOptions(new Selection(selection.includes(), excludes), keyless, maxRetainedWal, ddl);
    }

    /** Returns these options, updated with those that a later start may change. */
    public SourceOptions updatedBy(RunOptions options) {
        return new SourceOptions(
                selection,
                options.keyless().orElse(keyless),
                options.maxRetainedWal().orElse(maxRetainedWal),
                ddl);
    }

    /** Whether a later start gives a selection that differs from the stored one. */
    public boolean hasOtherSelectionThan(RunOptions options) {
        boolean selects = !options.tables().isEmpty() || !options.excludes().isEmpty();
        // The command line that created a subscription also resumes its reverse subscription, which may exclude more
        // schemas.
        boolean same = Set.copyOf(options.tables()).equals(Set.copyOf(selection.includes()))
                && selection.excludes().containsAll(options.excludes())
                && selection.excludes().stream()
                        .allMatch(pattern -> options.excludes().contains(pattern) || pattern.endsWith("\".*"));
        return selects && !same;
    }

    /** Whether a later start gives a {@code --ddl} that differs from the stored one. */
    public boolean hasOtherDdlThan(RunOptions options) {
        return options.ddl()
                .filter(given -> (given == RunOptions.Ddl.OFF) != (ddl == DdlMode.OFF))
                .isPresent();
    }

    /** Returns a sentence that states the stored selection, for an error's detail. */
    public String describeSelection() {
        return "It has --table " + selection.includes() + " and --exclude " + selection.excludes() + ".";
    }
}
