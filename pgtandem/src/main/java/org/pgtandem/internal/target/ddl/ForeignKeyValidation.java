package org.pgtandem.internal.target.ddl;

import java.util.Optional;
import java.util.StringJoiner;
import org.pgtandem.internal.pg.parser.SqlText;

/** An ALTER TABLE, rewritten so that it compares no rows with a foreign key. */
public final class ForeignKeyValidation {
    private final SqlText statement;

    public ForeignKeyValidation(String script, boolean backslashEscapes) {
        this.statement = new SqlText(script, backslashEscapes);
    }

    /** The constraint that it validates, if that is all it does. */
    public Optional<String> onlyValidated() {
        int last = statement.size() - 1;
        return statement.has(last - 2, "validate", "constraint") && !statement.contains(",")
                ? Optional.of(statement.token(last).value())
                : Optional.empty();
    }

    /** The statement, with each key that it adds NOT VALID. */
    public String withKeysUnchecked() {
        StringJoiner parts = new StringJoiner(", ");
        for (SqlText part : statement.listFrom(0)) {
            boolean checks = part.contains("foreign", "key") && !part.contains("not", "valid");
            parts.add(part.text() + (checks ? " NOT VALID" : ""));
        }
        return parts.toString();
    }
}
