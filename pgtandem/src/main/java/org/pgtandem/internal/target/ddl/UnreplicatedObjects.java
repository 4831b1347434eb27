package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.toSet;

import java.util.HashSet;
import java.util.Set;
import org.pgtandem.internal.schema.Kind;
import org.pgtandem.internal.schema.ObjectId;
import org.pgtandem.internal.schema.SchemaDelta;
import org.pgtandem.internal.schema.SchemaObject;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes out of a command's change the relations that are not replicated, and the new objects that depend on them. */
final class UnreplicatedObjects {
    private static final Logger LOG = LoggerFactory.getLogger(UnreplicatedObjects.class);

    /** The kinds without which rows could not be written. If one needs what is not replicated, the command blocks. */
    private static final Set<Kind> NEVER_LEFT_OUT = Set.of(Kind.COLUMN, Kind.DEFAULT);

    private UnreplicatedObjects() {}

    static SchemaDelta takeOut(SchemaDelta logged, ReplayContext context, Counterparts counterparts) {
        DdlScope scope = context.scope();
        DdlCommand command = context.command();
        Set<ObjectId> absent = new HashSet<>();
        for (long oid : logged.relationOids()) {
            if (!scope.hasOrGets(oid) && !counterparts.isBuiltIn(ObjectId.ofRelation(oid))) {
                absent.add(ObjectId.ofRelation(oid));
            }
        }
        command.dependencies().stream()
                .filter(oid -> !scope.hasOrGets(oid))
                .forEach(oid -> absent.add(ObjectId.ofRelation(oid)));
        if (absent.isEmpty()) {
            return logged;
        }
        // A sequence may be owned by a table that another subscription from the same source replicates.
        Set<ObjectId> ofSiblings =
                context.otherSubscriptions().replicatedFromSameSource(command.dependencies()).stream()
                        .map(ObjectId::ofRelation)
                        .collect(toSet());
        for (int size = 0; size < absent.size(); ) {
            size = absent.size();
            logged.added()
                    .filter(object -> object.dependencies().stream()
                            .map(ObjectId::withoutNumber)
                            .anyMatch(id -> absent.contains(id)
                                    && !(object.kind() == Kind.SEQUENCE_OWNERSHIP && ofSiblings.contains(id))))
                    .filter(object -> !NEVER_LEFT_OUT.contains(object.kind()))
                    .toList()
                    .forEach(object -> absent.add(goesWith(object, logged)));
        }
        logged.added()
                .filter(part -> absent.contains(part.id()) && part.parent() != null && !absent.contains(part.parent()))
                .forEach(part -> LOG.warn(
                        "left out {}, because it depends on what is not replicated",
                        logged.after().describe(part)));
        return logged.without(object -> absent.contains(object.id()));
    }

    /** A serial column's new sequence is left out with its table. */
    private static ObjectId goesWith(SchemaObject object, SchemaDelta logged) {
        ObjectId root = logged.after().rootOf(object).id();
        return object.kind() == Kind.SEQUENCE_OWNERSHIP && !logged.before().contains(root) ? root : object.id();
    }
}
