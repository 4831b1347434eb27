package org.pgtandem.internal.target.ddl;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.schema.Differ;
import org.pgtandem.internal.schema.Rebase;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaModel;
import org.pgtandem.internal.schema.SchemaObject;

/** A new object gets our role's default privileges, which need not be those of the role that made it on the source. */
public final class NewRootPrivileges {
    private NewRootPrivileges() {}

    /** Gives the roots that a change has just created the privileges that they have on the source. */
    public static void correct(PgConnection target, PlanRunner runner, SchemaDelta delta, boolean recoverable) {
        List<SchemaObject> added =
                delta.added().filter(object -> object.parent() == null).toList();
        if (added.isEmpty()
                || !target.queryBoolean(
                        "SELECT true FROM pg_default_acl WHERE pg_get_userbyid(defaclrole) = current_user LIMIT 1")) {
            return;
        }
        Rebase rebase = new Counterparts(target, added, Map.of())
                .rebase(
                        target,
                        new SchemaDelta(
                                SchemaModel.EMPTY,
                                delta.after().without(object -> delta.before().contains(object.id()))));
        Differ.Plan plan = runner.plan(rebase.current(), rebase.wanted());
        runner.run(
                new Differ.Plan(
                        plan.statements().stream()
                                .filter(statement -> statement.effect().isAnnotation())
                                .toList(),
                        List.of()),
                recoverable);
    }
}
