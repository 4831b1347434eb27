package org.pgtandem.copy;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.Layout;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableMatch;
import org.pgtandem.catalog.Tables;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.source.Publication;
import org.pgtandem.state.StoredTable;

/** A table as it is stored, as a copy's snapshot sees it, and as the target has it, once these are known to agree. */
record Definitions(StoredTable stored, Table source, Layout layout, Table target) {
    /** Blocks the table if its rows could not be carried, or its changes would not follow. */
    static Definitions verify(Workplace workplace, Worker worker, StoredTable stored, SourceSnapshot snapshot) {
        Table source = snapshot.table(stored.oid())
                .orElseThrow(() -> blocked(
                        stored, "was dropped on the source", null, "Run `pgtandem drop --yes` and start again."));
        if (stored.streams()
                && !new Publication(worker.source(), workplace.subscription()).hasEntry(stored.membership())) {
            throw blocked(
                    stored,
                    "was taken out of our publication on the source",
                    "Its changes since then are not in the stream.",
                    "Run `pgtandem drop --yes` and start again.");
        }
        if (stored.streams() && !source.hasUsableIdentity()) {
            throw blocked(
                    stored,
                    "has lost its key on the source",
                    "Its UPDATEs and DELETEs fail there while it is published.",
                    "Give it a primary key, or run with --keyless full.");
        }
        Layout layout = Layout.of(source, worker.source().major());
        Optional<Table> target = Tables.named(worker.target(), source.name());
        List<String> obstacles = new ArrayList<>(target.map(found -> TableMatch.obstacles(source, layout, found))
                .orElse(List.of("The target has no table " + source.name() + ".")));
        boolean changed = !layout.equals(stored.layout());
        if (changed
                && target.isPresent()
                && !workplace.subscription().settings().noSchema()) {
            obstacles.addAll(TableMatch.differences(source, target.get()));
        }
        // The new name may be that of a table which is none of ours, and whose rows must not be replaced.
        if (!source.name().equals(stored.name())
                && (Tables.named(worker.target(), stored.name()).isPresent()
                        || workplace.tables(worker.target()).hasName(source.name()))) {
            obstacles.add("It is now called " + source.name() + ", and the target's table must be renamed likewise.");
        }
        if (!obstacles.isEmpty()) {
            throw blocked(
                    stored,
                    changed ? "has changed its definition on the source" : "does not match on the target",
                    String.join(" ", obstacles),
                    "Make the target's table match the source's. It is then copied again.");
        }
        return new Definitions(stored, source, layout, target.orElseThrow());
    }

    private static PgtandemException blocked(StoredTable table, String fact, @Nullable String detail, String hint) {
        return PgtandemException.blocked(Problem.of("table " + table.name() + " " + fact, detail, hint)
                .at(table.name().toString(), null, null));
    }
}
