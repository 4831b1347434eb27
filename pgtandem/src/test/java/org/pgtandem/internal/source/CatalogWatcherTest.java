package org.pgtandem.internal.source;

import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.internal.source.CatalogWatcher.Change.DROPPED;
import static org.pgtandem.internal.source.CatalogWatcher.Change.ENTRY_CHANGED;
import static org.pgtandem.internal.source.CatalogWatcher.Change.REWRITTEN;
import static org.pgtandem.internal.source.CatalogWatcher.Change.STORAGE_CHANGED;
import static org.pgtandem.internal.source.CatalogWatcher.Change.UNPUBLISHED;

import java.util.Set;
import org.junit.jupiter.api.Test;
import org.pgtandem.internal.pg.catalog.Table.Storage;
import org.pgtandem.internal.source.CatalogWatcher.Change;
import org.pgtandem.internal.source.CatalogWatcher.Observed;
import org.pgtandem.internal.source.CatalogWatcher.Reading;

class CatalogWatcherTest {
    private static final long ENTRY = 500;
    private static final long NO_ENTRY = 0;
    private static final Storage RECORDED = new Storage(100, "columns");
    private static final Storage AFTER_VACUUM_FULL = new Storage(101, "columns");
    private static final Storage AFTER_GRANT = new Storage(100, "other columns");
    private static final Storage AFTER_ALTER_TYPE = new Storage(101, "other columns");

    @Test
    void anUntouchedTableHasNoChange() {
        assertThat(changesOfLogged(ENTRY, ENTRY, RECORDED)).isEmpty();
    }

    @Test
    void aMissingTableIsDroppedAndNothingElse() {
        assertThat(CatalogWatcher.compare(ENTRY, RECORDED, null)).containsExactly(DROPPED);
    }

    @Test
    void aTableThatLeftThePublicationIsUnpublished() {
        assertThat(changesOfLogged(ENTRY, NO_ENTRY, RECORDED)).containsExactlyInAnyOrder(ENTRY_CHANGED, UNPUBLISHED);
    }

    @Test
    void anEntryThatWeDidNotRecordIsAChange() {
        assertThat(changesOfLogged(ENTRY, ENTRY + 1, RECORDED)).containsExactly(ENTRY_CHANGED);
        assertThat(changesOfLogged(NO_ENTRY, ENTRY, RECORDED)).containsExactly(ENTRY_CHANGED);
    }

    @Test
    void onlyALoggedTableNeedsAnEntry() {
        assertThat(CatalogWatcher.compare(NO_ENTRY, RECORDED, new Observed(NO_ENTRY, RECORDED, true)))
                .isEmpty();
        assertThat(changesOfLogged(NO_ENTRY, NO_ENTRY, RECORDED)).containsExactly(UNPUBLISHED);
    }

    @Test
    void onlyANewFileTogetherWithChangedColumnsIsARewrite() {
        assertThat(changesOfLogged(ENTRY, ENTRY, AFTER_VACUUM_FULL)).containsExactly(STORAGE_CHANGED);
        assertThat(changesOfLogged(ENTRY, ENTRY, AFTER_GRANT)).containsExactly(STORAGE_CHANGED);
        assertThat(changesOfLogged(ENTRY, ENTRY, AFTER_ALTER_TYPE))
                .containsExactlyInAnyOrder(STORAGE_CHANGED, REWRITTEN);
    }

    @Test
    void aLostEntryDoesNotHideARewrite() {
        assertThat(changesOfLogged(ENTRY, NO_ENTRY, AFTER_ALTER_TYPE))
                .containsExactlyInAnyOrder(ENTRY_CHANGED, UNPUBLISHED, STORAGE_CHANGED, REWRITTEN);
    }

    @Test
    void aFilledColumnCountsOnlyIfItIsNewerThanAllRecordedOnes() {
        assertThat(withLastFilled(4).hasFastDefaultColumnAfter(Set.of(1, 3))).isTrue();
        assertThat(withLastFilled(3).hasFastDefaultColumnAfter(Set.of(1, 3))).isFalse();
        assertThat(withLastFilled(1).hasFastDefaultColumnAfter(Set.of())).isTrue();
        assertThat(withLastFilled(0).hasFastDefaultColumnAfter(Set.of())).isFalse();
    }

    private static Set<Change> changesOfLogged(long recordedEntry, long entry, Storage storage) {
        return CatalogWatcher.compare(recordedEntry, RECORDED, new Observed(entry, storage, false));
    }

    private static Reading withLastFilled(long column) {
        return new Reading(new Observed(ENTRY, AFTER_GRANT, false), column);
    }
}
