package org.pgtandem.internal.target.ddl;

import java.util.Optional;
import java.util.StringJoiner;
import org.pgtandem.internal.pg.parser.SqlText;

/** Helps to replay an ALTER TABLE without validating any rows against a foreign key. */
public final class ForeignKeyValidation {
    private final SqlText statement;

    public ForeignKeyValidation(String script, boolean backslashEscapes) {
        this.statement = new SqlText(script, backslashEscapes);
    }

    /** Returns the name of the constraint that the statement validates, if the statement does nothing else. */
    public Optional<String> soleValidatedConstraint() {
        int last = statement.size() - 1;
        return statement.hasAt(last - 2, "validate", "constraint") && !statement.contains(",")
                ? Optional.of(statement.token(last).value())
                : Optional.empty();
    }

    /** Returns the statement with NOT VALID on each foreign key that it adds. */
    public String withForeignKeysNotValid() {
        StringJoiner parts = new StringJoiner(", ");
        for (SqlText part : statement.listFrom(0)) {
            boolean validates = part.contains("foreign", "key") && !part.contains("not", "valid");
            parts.add(part.text() + (validates ? " NOT VALID" : ""));
        }
        return parts.toString();
    }
}
