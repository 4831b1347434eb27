package org.pgtandem.internal.target.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.schema.CodeOwner;

/**
 * Chooses the role that replays a command under {@code --no-owner}: the {@link CodeOwner} in place of an ordinary role,
 * and otherwise our own.
 */
final class OwnerlessReplay {
    /**
     * Commands that can run code or grant privileges, and so run as the code owner. The others can run as our role: the
     * source has authorised them, and they do no more on the target than they did there.
     */
    private static final Pattern CODE_OWNER_TAGS = Pattern.compile(
            "CREATE (?!SERVER|USER MAPPING).*|SELECT INTO|REFRESH .*|GRANT|REVOKE"
                    + "|ALTER (.*TABLE|.*VIEW|INDEX|SEQUENCE|DOMAIN|TYPE|FUNCTION|PROCEDURE|ROUTINE|AGGREGATE|POLICY|DEFAULT PRIVILEGES)");

    private static final Pattern ONLY_READS_TABLES =
            Pattern.compile("CREATE (.*VIEW|FUNCTION|PROCEDURE|TYPE|DOMAIN|TABLE AS)|SELECT INTO|REFRESH .*");

    private final CodeOwner codeOwner;
    private final String ourRole;
    private final DdlCommand command;

    OwnerlessReplay(CodeOwner codeOwner, String ourRole, DdlCommand command) {
        this.codeOwner = codeOwner;
        this.ourRole = ourRole;
        this.command = command;
    }

    /**
     * Runs the script as the appropriate role.
     *
     * @param work runs the script as the role that it is given
     */
    void run(SqlText script, Consumer<String> work) {
        CodeOwner.StatementNames words = wordsOf(script);
        // OWNED BY requires the sequence and the table to have the same owner.
        boolean needsItsOwner = script.contains("owned", "by")
                && command.is("CREATE SEQUENCE", "ALTER SEQUENCE")
                && codeOwner.ownsTableAmong(words);
        if (!needsItsOwner && !codeOwner.replaces(command.sessionContext().role())) {
            work.accept(ourRole);
            adoptNamedObjects(script);
        } else if (!CODE_OWNER_TAGS.matcher(command.tag()).matches() || isSafeAsOurRole(script)) {
            work.accept(ourRole);
        } else {
            codeOwner.run(
                    words,
                    needsOf(script),
                    relations().stream().map(TableName::sql).toList(),
                    command.is("CREATE SCHEMA", "CREATE EXTENSION"),
                    work);
        }
    }

    /**
     * Lets the code owner adopt the objects that a statement names. Call for a statement that ran as our role, or that
     * was left out because it changes an owner or a privilege.
     */
    void adoptNamedObjects(SqlText statement) {
        if (!command.isDrop() && !command.is("COMMENT")) {
            codeOwner.updateOwnershipAndGrants(wordsOf(statement));
        }
    }

    /**
     * Whether the command can safely run as our role after all. That is preferable: lending a table to the code owner
     * would lock out readers while an index is built, and creating a schema needs a privilege on the database.
     */
    private boolean isSafeAsOurRole(SqlText script) {
        if (command.is("CREATE INDEX")) {
            return !script.contains("where")
                    && IntStream.range(0, script.size())
                            .noneMatch(index -> script.hasAt(index, "(")
                                    && script.token(index).depth() > 0);
        }
        if (command.is("ALTER DEFAULT PRIVILEGES")) {
            return script.hasAt(3, "for");
        }
        return command.is("CREATE SCHEMA") && script.findAll("create").count() == 1 && !script.contains("grant");
    }

    private CodeOwner.RequiredOwnership needsOf(SqlText script) {
        if (command.is("GRANT", "REVOKE")) {
            return script.contains("on", "schema")
                    ? CodeOwner.RequiredOwnership.ALL_WITH_SCHEMAS
                    : CodeOwner.RequiredOwnership.TABLES;
        }
        if (ONLY_READS_TABLES.matcher(command.tag()).matches()) {
            return CodeOwner.RequiredOwnership.NO_TABLES;
        }
        return command.is("CREATE TABLE")
                ? CodeOwner.RequiredOwnership.TABLES
                : CodeOwner.RequiredOwnership.TABLES_AND_DESCENDANTS;
    }

    private CodeOwner.StatementNames wordsOf(SqlText script) {
        Set<String> names = new HashSet<>(script.names());
        boolean all = command.is("GRANT", "REVOKE") && script.contains("in", "schema");
        Set<String> schemas = new HashSet<>(names);
        if (!all) {
            schemas.addAll(command.sessionContext().searchPath());
        }
        for (TableName relation : relations()) {
            names.add(relation.name());
            schemas.add(relation.schema());
        }
        return new CodeOwner.StatementNames(names, schemas, all);
    }

    private List<TableName> relations() {
        return command.relations().values().stream().map(RelationInfo::name).toList();
    }
}
