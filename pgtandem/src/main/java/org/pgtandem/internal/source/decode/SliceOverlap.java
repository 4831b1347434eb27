package org.pgtandem.internal.source.decode;

import java.util.function.Predicate;
import java.util.zip.CRC32C;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.util.Waits;

/**
 * Tracks the messages that are read twice for a slice: in its head, and in the decoding function's result for the whole
 * slice. They are passed on from the head, and discarded from the function's result.
 *
 * <p>The thread that reads the head calls {@link #addToHead} for each message, and then {@link #end}. Another thread calls
 * {@link #discardHead}, which discards as many messages as have been recorded, and waits for more. The source decodes the same
 * WAL to the same messages, unless a transaction in it was rolled back between the two reads. A checksum detects that
 * case.
 */
final class SliceOverlap {
    private static final int PUBLISH_INTERVAL = 4096;

    /**
     * A count and checksum of messages. Relation and Type messages are left out, because how often they are sent
     * depends on the source's caches.
     */
    private static final class Digest {
        final CRC32C checksum = new CRC32C();
        long count;

        void add(Message message) {
            if (message.type() != RelationMessage.TYPE && message.type() != 'Y') {
                checksum.update(message.bytes(), message.start() - 1, message.length() + 1);
                count++;
            }
        }
    }

    private final Digest head = new Digest();
    private final Digest whole = new Digest();
    private long published;
    private boolean ended;

    void addToHead(Message message) {
        head.add(message);
        if (head.count % PUBLISH_INTERVAL == 0) {
            publish(false);
        }
    }

    void end() {
        publish(true);
    }

    /**
     * Discards the head's messages from the function's result. Throws a transient failure if the two differ.
     *
     * @param source passes messages to a reader until the reader returns false, and itself returns false if the
     *     messages run out first
     */
    void discardHead(Predicate<Predicate<Message>> source) {
        boolean more = true;
        for (long recorded = awaitMore(); more && recorded > whole.count; recorded = more ? awaitMore() : 0) {
            long limit = recorded;
            more = source.test(message -> {
                whole.add(message);
                return whole.count < limit;
            });
        }
        if (!more || whole.checksum.getValue() != head.checksum.getValue()) {
            throw Failures.transientFailure(
                    "the backlog has to be read again, because a transaction in it ended meanwhile");
        }
    }

    private synchronized void publish(boolean last) {
        published = head.count;
        ended = last;
        notifyAll();
    }

    private synchronized long awaitMore() {
        return Waits.call(() -> {
            while (!ended && published <= whole.count) {
                wait();
            }
            return published;
        });
    }
}
