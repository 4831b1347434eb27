package org.pgtandem.internal.schema;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * Writes the SQL that turns one model into another. Objects are matched by id, so a rename is never a drop, and no table
 * or column that both models have loses its rows. No statement cascades.
 *
 * <p>The statements come in this order, and within each step in the order of the dependencies:
 *
 * <ol>
 *   <li>What is gone is dropped. So is what depends on it and can be created again, such as a view.
 *   <li>What has another name is renamed. From here on the names are those in which the second model is printed.
 *   <li>What is new is created, and what has changed is altered.
 *   <li>What is gone but was still in use is dropped, such as the type that a column had.
 * </ol>
 *
 * <p>A new label of an existing enum cannot be used in the transaction that adds it. A caller that runs the plan in one
 * transaction must first commit the labels, as a {@link Relaxation} does.
 */
public final class Differ {
    /**
     * An object that only the target has, and that the plan would drop or break.
     *
     * @param root the object itself, or the one that it is a part of
     * @param cause the object that is dropped, renamed or given another type
     * @param remedy a statement that removes the obstacle
     */
    public record Obstacle(String description, SchemaObject root, SchemaObject cause, String remedy) {}

    /** The statements must not be run while there is an obstacle. */
    public record Plan(List<SchemaStatement> statements, List<Obstacle> obstacles) {}

    private Differ() {}

    /**
     * Plans the change.
     *
     * @param emptyTables the tables that have no rows, so that a column needs no cast to get another type
     */
    public static Plan diff(SchemaModel before, SchemaModel after, Set<ObjectId> emptyTables) {
        ModelChange change = new ModelChange(before, after);
        Renames renames = new Renames(change);
        List<SchemaStatement> statements = new ArrayList<>(new Drops(change, change.before()).first());
        statements.addAll(renames.statements());
        Creations creations = new Creations(change);
        Alterations alterations = new Alterations(change, emptyTables);
        for (SchemaObject object : DependencyOrder.sort(after.all(), after, creations::prerequisitesOf)) {
            statements.addAll(
                    change.isAdded(object.id())
                            ? creations.create(object)
                            : alterations.alter(change.before().get(object.id()), object));
        }
        statements.addAll(alterations.last());
        statements.addAll(new Drops(change, renames.result()).last());
        return new Plan(statements, new Obstacles(change).find());
    }
}
