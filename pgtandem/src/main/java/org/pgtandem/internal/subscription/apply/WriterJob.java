package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.source.decode.Frames;
import org.pgtandem.internal.target.write.PreparedWrite;
import org.pgtandem.internal.target.write.TransactionEnd;
import org.pgtandem.internal.target.write.TruncateCommand;

/**
 * Work that the apply thread has prepared for the writer thread. The apply thread does not touch a job's contents after
 * handing it over. A transaction is any number of the first three kinds, and then a {@link Commit}.
 */
sealed interface WriterJob {
    void runOn(Committer committer);

    /** Writes a batch after which the transaction goes on. */
    record Write(PreparedWrite batch) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            batch.run(committer.writer(), TransactionEnd.NONE);
        }
    }

    /** Empties tables. */
    record Truncate(TruncateCommand truncation) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.writer().truncate(truncation);
        }
    }

    /** Stores changes to tables that are being copied, by each table's OID on the source. */
    record Buffer(Map<Long, Frames> blocks) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.buffer(blocks);
        }
    }

    /**
     * Writes a transaction's last batch, which may be empty, and commits it with its position.
     *
     * @param tables those whose sequences must be advanced first
     */
    record Commit(PreparedWrite batch, List<TargetName> tables, Committer.Checkpoint checkpoint, Runnable onCommit)
            implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.commit(batch, tables, checkpoint);
            onCommit.run();
        }
    }

    /** Stores a position that no change comes with, outside any transaction. */
    record StorePosition(Committer.Checkpoint checkpoint, Runnable onCommit) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.store(checkpoint);
            onCommit.run();
        }
    }
}
