package org.pgtandem.internal.schema;

/**
 * One statement of a {@link Differ.Plan}. Every name in it that is not built in is qualified.
 *
 * @param subject the object that it creates, changes or drops
 * @param root that object, or the one that it is a part of
 */
public record SchemaStatement(SchemaObject subject, SchemaObject root, Effect effect, String sql) {
    /** What a statement does, as far as that matters for how it is run. */
    public enum Effect {
        /** It changes a comment or a privilege. */
        ANNOTATES,
        /** It gives the subject its {@link Property#OWNER}. */
        SETS_OWNER,
        /** It drops or renames something, or changes a definition without running any of its expressions. */
        DEFINES,
        /** It can run users' code as the role that runs the statement, as to check or convert rows. */
        EVALUATES,
        BUILDS_INDEX,
        CHECKS_FOREIGN_KEY;

        public boolean isAnnotation() {
            return this == ANNOTATES || this == SETS_OWNER;
        }
    }

    public SchemaStatement withSql(String other) {
        return new SchemaStatement(subject, root, effect, other);
    }

    static SchemaStatement of(SchemaModel model, SchemaObject subject, Effect effect, String sql) {
        return new SchemaStatement(subject, model.rootOf(subject), effect, sql);
    }
}
