package org.pgtandem.generator;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The generator's model of a table. A statement that the source refuses makes that a little wrong, which only
 * gets some later ones refused too.
 *
 * <p>Each table has a number {@code k} by which statements find rows, and defaults that fill all other columns.
 */
final class TableModel {
    /** The ways in which rows are identified. */
    enum Key {
        NUMBER("PRIMARY KEY (k)"),
        COMPOSITE("part text DEFAULT md5(random()::text), PRIMARY KEY (part, k)"),
        DEFERRABLE("PRIMARY KEY (k) DEFERRABLE"),
        INDEX(""),
        FULL("PRIMARY KEY (k)"),
        NONE(""),
        SERIAL("id serial PRIMARY KEY"),
        IDENTITY("id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
        UUID("id uuid DEFAULT md5(random()::text)::uuid PRIMARY KEY"),
        DECIMAL("id numeric DEFAULT round(random()::numeric, 12) PRIMARY KEY"),
        TOASTED("id text DEFAULT noise(2300) PRIMARY KEY");

        final String definition;

        Key(String definition) {
            this.definition = definition;
        }

        boolean allowsPartitions() {
            return !definition.startsWith("id ");
        }

        boolean canBeReferenced() {
            return this == NUMBER || this == INDEX || this == FULL;
        }
    }

    final Key key;
    final List<String> columns = new ArrayList<>();
    final List<String> partitions = new ArrayList<>();
    String name;

    @Nullable
    TableModel referenced;

    boolean hasUnique;
    boolean hasLargeValues;
    boolean hasChild;
    int highestK;

    TableModel(String name, Key key) {
        this.name = name;
        this.key = key;
    }

    /** It may be removed and added again, so it gets no DDL, which the target would miss meanwhile. */
    boolean isRemovable() {
        return name.startsWith("s");
    }

    /** It is left out until it is added. */
    boolean isExcluded() {
        return name.startsWith("x");
    }

    boolean hasNoChildren() {
        return partitions.isEmpty() && !hasChild;
    }
}
