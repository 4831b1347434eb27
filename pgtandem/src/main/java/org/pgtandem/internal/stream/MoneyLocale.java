package org.pgtandem.internal.stream;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.MoneyText;
import org.pgtandem.output.MoneyFormat;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tracks the source database's {@code lc_monetary}, under which a stream's values are printed. Our other sessions use
 * the C locale, which preserves the stored number but prints every currency as dollars and cents. Only the stream's
 * thread uses it.
 */
final class MoneyLocale {
    private static final Logger LOG = LoggerFactory.getLogger(MoneyLocale.class);
    private static final String SAMPLE =
            "VALUES (scale(0::money::numeric)::text), (concat(1234::money, (-1234)::money))";
    private static final String SAMPLE_IN_C = "$1,234.00-$1,234.00";
    private static final String MONEY_IN_C = "-?\\$[\\d,]+\\.\\d\\d";

    private final ControlConnection control;
    private final CachedSettings settings;
    private MoneyFormat latestFormat;
    private MoneyFormat format;

    MoneyLocale(ControlConnection control, CachedSettings settings) {
        this.control = control;
        this.settings = settings;
        this.latestFormat = formatOf(locale());
        this.format = latestFormat;
    }

    /** Returns the format of the values that are being read now. */
    MoneyFormat format() {
        return format;
    }

    /** Returns whether the settings now give a different format. If so, the slot must be read on a new connection. */
    boolean hasChanged() {
        latestFormat = formatOf(locale());
        return !latestFormat.equals(format);
    }

    /** Switches to the latest format. Call this before a connection starts to read the slot. */
    void applyToSlotReader(PgConnection replication) {
        format = latestFormat;
        applyTo(replication);
    }

    void applyTo(PgConnection reader) {
        reader.execute("SET lc_monetary = " + Sql.literal(format.locale()));
    }

    /**
     * Converts a value that our triggers printed under the C locale to the current format. Returns empty if the type
     * contains no money.
     */
    Optional<String> fromC(long type, String text) {
        // A composite type's fields may have moved since the value was written, so only text that looks like money is
        // replaced.
        return moneyTextOf(type)
                .map(moneyText -> moneyText.replace(text, money -> money.matches(MONEY_IN_C) ? print(money) : money));
    }

    /**
     * Returns a function that converts values of the type to their text under the C locale, which does not depend on
     * the database's settings.
     */
    UnaryOperator<byte[]> toC(long type) {
        Optional<MoneyText> moneyText = format.equals(MoneyFormat.C) ? Optional.empty() : moneyTextOf(type);
        return moneyText
                .<UnaryOperator<byte[]>>map(found -> value -> found.toCLocale(new String(value, StandardCharsets.UTF_8))
                        .getBytes(StandardCharsets.UTF_8))
                .orElse(UnaryOperator.identity());
    }

    private Optional<MoneyText> moneyTextOf(long type) {
        return control.query(source -> MoneyText.of(source, type));
    }

    private String print(String money) {
        return queryUnderLocale(
                        format.locale(),
                        "SELECT " + Sql.literal(format.amount(money).toPlainString()) + "::numeric::money::text")
                .get(0);
    }

    private String locale() {
        return settings.values().getOrDefault("lc_monetary", MoneyFormat.C.locale());
    }

    private MoneyFormat formatOf(String locale) {
        try {
            List<String> sample = queryUnderLocale(locale, SAMPLE);
            return sample.get(1).equals(SAMPLE_IN_C)
                    ? MoneyFormat.C
                    : new MoneyFormat(locale, Integer.parseInt(sample.get(0)));
        } catch (DatabaseException failure) {
            if (!failure.hasState("22")) {
                throw failure;
            }
            // This happens when the currency symbol is not in the database's encoding. The application cannot use money
            // then either.
            LOG.warn(
                    "the source cannot write money under {}, so it is written under C: {}",
                    locale,
                    failure.explanation());
            return MoneyFormat.C;
        }
    }

    /** Runs a query under the given {@code lc_monetary}, and returns the first column of each row. */
    private List<String> queryUnderLocale(String locale, String query) {
        return control.query(source -> {
            List<String> values = new ArrayList<>();
            source.inTransaction(() -> {
                source.execute("SET LOCAL lc_monetary = " + Sql.literal(locale));
                values.addAll(source.queryUnprepared(query, row -> row.text(1)));
            });
            return values;
        });
    }
}
