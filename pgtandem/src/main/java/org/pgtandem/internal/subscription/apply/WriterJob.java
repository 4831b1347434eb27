package org.pgtandem.internal.subscription.apply;

import java.util.List;
import java.util.Map;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.source.decode.Frames;
import org.pgtandem.internal.target.write.PreparedWrite;
import org.pgtandem.internal.target.write.TransactionEnd;
import org.pgtandem.internal.target.write.TruncateCommand;

/**
 * Work that the applier's thread has prepared for the writer thread. The applier does not touch a job's contents after
 * handing it over. A transaction consists of any number of {@link Write}, {@link Truncate} and {@link Buffer} jobs,
 * followed by a {@link Commit}.
 */
sealed interface WriterJob {
    void runOn(Committer committer);

    /** Writes a batch that is not the last of its transaction. */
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

    /** Buffers changes to tables that are being copied. The map's keys are the tables' OIDs on the source. */
    record Buffer(Map<Long, Frames> blocks) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.buffer(blocks);
        }
    }

    /**
     * Writes a transaction's last batch, which may be empty, and commits it together with the position.
     *
     * @param tables the tables whose sequences must be advanced first
     */
    record Commit(PreparedWrite batch, List<TargetName> tables, Committer.Checkpoint checkpoint, Runnable onCommit)
            implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.commit(batch, tables, checkpoint);
            onCommit.run();
        }
    }

    /** Stores a position without any changes, when no transaction is open. */
    record StorePosition(Committer.Checkpoint checkpoint, Runnable onCommit) implements WriterJob {
        @Override
        public void runOn(Committer committer) {
            committer.storePosition(checkpoint);
            onCommit.run();
        }
    }
}
