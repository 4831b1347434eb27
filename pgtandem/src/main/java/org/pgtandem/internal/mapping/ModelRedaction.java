package org.pgtandem.internal.mapping;

import java.util.regex.Pattern;
import org.pgtandem.internal.pg.parser.LiteralRedactor;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ModelEntries;
import org.pgtandem.internal.schema.Property;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaObject;

/**
 * Removes from definitions the literals that {@link LiteralRedactor} removes from a statement. An object that has lost one is
 * marked, since no SQL may be written from it.
 */
public final class ModelRedaction {
    private static final String PLACEHOLDER = "...";

    /** What the server itself writes for a serial or identity column. */
    private static final Pattern OF_SERIAL = Pattern.compile("nextval\\('[^']+'::regclass\\)"
            + "|INCREMENT 1 MINVALUE 1 MAXVALUE (32767|2147483647|9223372036854775807) START 1 CACHE 1 NO CYCLE");

    /** The keys of the properties that hold SQL or a number. */
    private static final Pattern WITH_LITERALS = Pattern.compile("definition|partition key|statistics|option .*");

    private ModelRedaction() {}

    public static SchemaObject withoutLiterals(SchemaObject object) {
        if (object.kind() == Kind.LABEL) {
            return marked(new SchemaObject(
                    object.id(),
                    object.parent(),
                    Kind.LABEL,
                    "",
                    PLACEHOLDER,
                    object.properties(),
                    object.dependencies()));
        }
        SchemaObject result =
                object.has(Property.COMMENT) ? marked(object.with(Property.COMMENT, Property.of(PLACEHOLDER))) : object;
        for (String key : object.properties().keySet()) {
            if (WITH_LITERALS.matcher(key).matches()
                    && !OF_SERIAL.matcher(object.text(key)).matches()) {
                SqlText text = SqlText.of(object.text(key));
                if (LiteralRedactor.hasLiterals(text)) {
                    result = marked(result.with(
                            key, Property.of(LiteralRedactor.redact(text).text())));
                }
            }
        }
        return result;
    }

    /** A token is a hash, against which a literal could be guessed. So tokens are left to tell only what has changed. */
    static SchemaDelta withoutLiterals(SchemaDelta delta) {
        return new SchemaDelta(
                delta.before().map(old -> withToken(withoutLiterals(old), "earlier")),
                delta.after()
                        .map(now -> withToken(
                                withoutLiterals(now),
                                delta.before()
                                        .find(now.id())
                                        .filter(old -> !old.differsFrom(now, Property.DEFINITION))
                                        .map(unused -> "earlier")
                                        .orElse("later"))));
    }

    static SchemaObject marked(SchemaObject object) {
        return object.with(ModelEntries.REDACTED, Property.of(""));
    }

    private static SchemaObject withToken(SchemaObject object, String token) {
        return object.has(Property.DEFINITION)
                ? object.with(Property.DEFINITION, new Property(object.text(Property.DEFINITION), token))
                : object;
    }
}
