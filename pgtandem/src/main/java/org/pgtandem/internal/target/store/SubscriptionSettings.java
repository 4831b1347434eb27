package org.pgtandem.internal.target.store;

import java.util.List;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.source.SourceOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.RunOptions;

/**
 * The options that are stored with a subscription.
 *
 * @param source the options that concern the source, which a stream has too
 */
public record SubscriptionSettings(
        SourceOptions source,
        boolean noSchema,
        boolean noOwner,
        boolean noPrivileges,
        boolean onlySequences,
        RunOptions.OnConflict onConflict) {

    public static SubscriptionSettings of(RunOptions options) {
        return new SubscriptionSettings(
                SourceOptions.of(options),
                options.noSchema(),
                options.noOwner(),
                options.noPrivileges(),
                options.onlySequences(),
                options.onConflict().orElse(RunOptions.OnConflict.STOP));
    }

    public Selection selection() {
        return source.selection();
    }

    /** Returns the patterns of {@code --table}, for code that must not depend on {@link Selection}. */
    public List<String> includes() {
        return selection().includes();
    }

    /** Returns the patterns of {@code --exclude}, for code that must not depend on {@link Selection}. */
    public List<String> excludes() {
        return selection().excludes();
    }

    public RunOptions.Keyless keyless() {
        return source.keyless();
    }

    public long maxRetainedWal() {
        return source.maxRetainedWal();
    }

    public DdlMode ddl() {
        return source.ddl();
    }

    public boolean capturesDdl() {
        return source.capturesDdl();
    }

    /** Whether the target's schema follows the source's catalog, because no event trigger reports the changes. */
    public boolean followsCatalog() {
        return ddl() == DdlMode.INFERRED && !noSchema && !onlySequences;
    }

    /** Returns these settings for a source on which pgtandem may not create event triggers. */
    public SubscriptionSettings withoutTriggers() {
        return withTriggersIf(false);
    }

    public SubscriptionSettings withTriggersIf(boolean allowed) {
        return with(source.withTriggersIf(allowed), onConflict);
    }

    /** Returns these settings with whole schemas excluded, as a reverse subscription needs. */
    public SubscriptionSettings withoutSchemas(List<String> schemas) {
        List<String> excludes = Stream.concat(
                        excludes().stream(), schemas.stream().map(schema -> Sql.identifier(schema) + ".*"))
                .distinct()
                .toList();
        return with(source.withExcludes(excludes), onConflict);
    }

    /** Returns these settings, updated with those that a later run may change. */
    public SubscriptionSettings updatedBy(RunOptions options) {
        return with(source.updatedBy(options), options.onConflict().orElse(onConflict));
    }

    /** Fails if the options of a later run contradict those with which the subscription was created. */
    public void requireAgreement(RunOptions options) {
        if (source.hasOtherSelectionThan(options)) {
            throw PgtandemException.refused(
                    "the subscription was created with another selection",
                    source.describeSelection(),
                    "Leave --table and --exclude out to resume it. `pgtandem add` and `pgtandem remove` change its tables.");
        }
        if (!onlySequences && source.hasOtherDdlThan(options)) {
            throw PgtandemException.refused(
                    "the subscription was created with --ddl " + (ddl() == DdlMode.OFF ? "off" : "on"),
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

    private SubscriptionSettings with(SourceOptions newSource, RunOptions.OnConflict newOnConflict) {
        return new SubscriptionSettings(newSource, noSchema, noOwner, noPrivileges, onlySequences, newOnConflict);
    }
}
