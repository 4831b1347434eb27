package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

/** The choices that are stored with a subscription. */
public record SubscriptionSettings(
        Selection selection,
        RunOptions.Keyless keyless,
        boolean noSchema,
        boolean noOwner,
        boolean noPrivileges,
        long maxRetainedWal,
        DdlMode ddl,
        boolean onlySequences,
        RunOptions.OnConflict onConflict) {
    public static SubscriptionSettings of(RunOptions options) {
        return new SubscriptionSettings(
                new Selection(options.tables(), options.excludes()),
                options.keyless().orElse(RunOptions.Keyless.FULL),
                options.noSchema(),
                options.noOwner(),
                options.noPrivileges(),
                options.maxRetainedWal().orElse(0),
                options.onlySequences() || options.ddl().equals(Optional.of(RunOptions.Ddl.OFF))
                        ? DdlMode.OFF
                        : DdlMode.CAPTURED,
                options.onlySequences(),
                options.onConflict().orElse(RunOptions.OnConflict.STOP));
    }

    /** The patterns of {@code --table}, for code that must not depend on {@link Selection}. */
    public List<String> includes() {
        return selection.includes();
    }

    /** The same for {@code --exclude}. */
    public List<String> excludes() {
        return selection.excludes();
    }

    public boolean capturesDdl() {
        return ddl == DdlMode.CAPTURED;
    }

    /** These settings for a source that allows us no event triggers. */
    public SubscriptionSettings withoutTriggers() {
        return withTriggersIf(false);
    }

    public SubscriptionSettings withTriggersIf(boolean allowed) {
        DdlMode carried = allowed ? DdlMode.CAPTURED : DdlMode.INFERRED;
        return new SubscriptionSettings(
                selection,
                keyless,
                noSchema,
                noOwner,
                noPrivileges,
                maxRetainedWal,
                ddl == DdlMode.OFF ? ddl : carried,
                onlySequences,
                onConflict);
    }

    /** These settings for a way back, which leaves out whole schemas. */
    public SubscriptionSettings withoutSchemas(List<String> schemas) {
        List<String> excludes = Stream.concat(
                        selection.excludes().stream(), schemas.stream().map(schema -> Sql.identifier(schema) + ".*"))
                .distinct()
                .toList();
        return new SubscriptionSettings(
                new Selection(selection.includes(), excludes),
                keyless,
                noSchema,
                noOwner,
                noPrivileges,
                maxRetainedWal,
                ddl,
                onlySequences,
                onConflict);
    }

    /** These settings, with those of a later run that may change. */
    public SubscriptionSettings updatedBy(RunOptions options) {
        return new SubscriptionSettings(
                selection,
                options.keyless().orElse(keyless),
                noSchema,
                noOwner,
                noPrivileges,
                options.maxRetainedWal().orElse(maxRetainedWal),
                ddl,
                onlySequences,
                options.onConflict().orElse(onConflict));
    }

    /** Refuses a later run that asks for something other than what was set up. */
    public void requireAgreement(RunOptions options) {
        boolean selects = !options.tables().isEmpty() || !options.excludes().isEmpty();
        // The command line that made a subscription also resumes its way back, which may leave out more schemas.
        boolean sameSelection = Set.copyOf(options.tables()).equals(Set.copyOf(selection.includes()))
                && selection.excludes().containsAll(options.excludes())
                && selection.excludes().stream()
                        .allMatch(pattern -> options.excludes().contains(pattern) || pattern.endsWith("\".*"));
        if (selects && !sameSelection) {
            throw PgtandemException.refused(
                    "the subscription was created with another selection",
                    "It has --table " + selection.includes() + " and --exclude " + selection.excludes() + ".",
                    "Leave --table and --exclude out to resume it. `pgtandem add` and `pgtandem remove` change its tables.");
        }
        if (!onlySequences
                && options.ddl()
                        .filter(given -> (given == RunOptions.Ddl.OFF) != (ddl == DdlMode.OFF))
                        .isPresent()) {
            throw PgtandemException.refused(
                    "the subscription was created with --ddl " + (ddl == DdlMode.OFF ? "off" : "on"),
                    null,
                    "Leave the option out to resume it, or run `pgtandem drop --yes` and start again.");
        }
        if ((options.noSchema() && !noSchema)
                || (options.onlySequences() && !onlySequences)
                || (options.noOwner() && !noOwner)
                || (options.noPrivileges() && !noPrivileges)) {
            throw PgtandemException.refused(
                    "the subscription was created without that --no-schema, --no-owner, --no-privileges or --only-sequences",
                    null,
                    "Leave the option out to resume it, or run `pgtandem drop --yes` and start again.");
        }
    }
}
